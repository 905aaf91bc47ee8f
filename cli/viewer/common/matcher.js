// What a search finds, on the page and in the SVG.

/**
 * Takes the text as typed if some label has it, so that "[gc]" finds just that; else as a regular expression.
 * That may match a whole label, or its name or its place alone, so "^" and "$" work for each. Capitals make it
 * mind the case.
 * @param {string} text
 * @param {string[]} labels
 * @returns {(label: string) => boolean}
 */
export function matcher(text, labels) {
    const mindsCase = /[A-Z]/.test(text.replace(/\\./g, ""));
    const contains = (/** @type {string} */ label) => (mindsCase ? label : label.toLowerCase()).includes(text);
    if (labels.some(contains)) return contains;
    try {
        const pattern = new RegExp(text, mindsCase ? "" : "i");
        const partsOf = (/** @type {string} */ label) => /^(.*?) \(((.*):\d+)\)(?:#\d+)?$/.exec(label) ?? [label];
        return (label) => partsOf(label).some((part) => pattern.test(part));
    } catch {
        return contains;
    }
}
