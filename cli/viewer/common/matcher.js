// What a search finds, on the page and in the SVG.

/**
 * Takes the text as typed if some label has it, so that "[gc]" finds just that; else as a regular expression.
 * That may match a whole label, or its name or its place alone, so "^" and "$" work for each. Capitals make it
 * mind the case, unless it would then find nothing.
 * @param {string} text
 * @param {string[]} labels
 * @returns {(label: string) => boolean}
 */
export function matcher(text, labels) {
    const hasCapitals = /[A-Z]/.test(text.replace(/\\./g, ""));
    const tests = (hasCapitals ? [true, false] : [false]).flatMap((mindsCase) => [
        literalTest(text, mindsCase),
        patternTest(text, mindsCase),
    ]);
    return tests.find((test) => labels.some(test)) ?? (() => false);
}

/**
 * @param {string} text
 * @param {boolean} mindsCase
 * @returns {(label: string) => boolean}
 */
function literalTest(text, mindsCase) {
    return (label) => (mindsCase ? label.includes(text) : label.toLowerCase().includes(text.toLowerCase()));
}

/**
 * @param {string} text
 * @param {boolean} mindsCase
 * @returns {(label: string) => boolean}
 */
function patternTest(text, mindsCase) {
    try {
        const pattern = new RegExp(text, mindsCase ? "" : "i");
        return (label) => (/^(.*?) \(((.*):\d+)\)$/.exec(label) ?? [label]).some((part) => pattern.test(part));
    } catch {
        return () => false;
    }
}
