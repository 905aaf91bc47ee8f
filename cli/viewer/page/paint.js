// The colours: what kind of code ran.
import { element, themed, titled } from "./dom.js";
import { formatShare } from "./format.js";

/** In the order of `enum paint` in cli/report/paint.h. The key names a CSS variable. */
export const PAINTS = [
    { key: "compiled", name: "Compiled", meaning: "Lua running as a trace of machine code" },
    { key: "interpreted", name: "Interpreted", meaning: "Lua running in the interpreter" },
    { key: "builtin", name: "Builtin", meaning: "LuaJIT's own functions, such as string.gsub" },
    { key: "c", name: "C", meaning: "Native code that Lua called, through the C API or the FFI" },
    { key: "gc", name: "GC", meaning: "The garbage collector" },
    { key: "compiler", name: "JIT compiler", meaning: "Recording, optimizing and assembling traces" },
    { key: "exit", name: "Trace exit", meaning: "Leaving a trace for the interpreter" },
    { key: "host", name: "Host", meaning: "Native code with no Lua running" },
    { key: "waiting", name: "Waiting", meaning: "Blocked, off the CPU" },
    { key: "suspended", name: "Coroutine waiting", meaning: "Suspended at a yield; those that wait at once add up" },
    { key: "label", name: "Other", meaning: "Not code: a label, or a part of the stack that is not known" },
];

/** @param {string} wanted */
export function paintNamed(wanted) {
    return PAINTS.findIndex(({ key }) => key === wanted);
}

/** A weight for each paint. @typedef {Float64Array} Mix */

/** @returns {Mix} */
export function emptyMix() {
    return new Float64Array(PAINTS.length);
}

/** @param {Mix} mix */
export function mixTotal(mix) {
    return mix.reduce((sum, weight) => sum + weight, 0);
}

export function paintColours() {
    return PAINTS.map((paint) => themed(paint.key));
}

/** @param {number} paint */
export function swatch(paint) {
    const made = element("span", "swatch");
    made.style.background = `var(--${PAINTS[paint].key})`;
    return made;
}

/**
 * A bar that is full at `whole`, in the colours of its parts.
 * @param {Mix} mix
 * @param {number} whole
 */
export function mixBar(mix, whole) {
    const bar = element("span", "bar");
    const total = mixTotal(mix);
    mix.forEach((weight, paint) => {
        if (!weight) return;
        const part = titled(swatch(paint), `${PAINTS[paint].name} ${formatShare(weight, total)}`);
        part.style.width = `${(100 * weight) / whole}%`;
        bar.append(part);
    });
    return bar;
}

/**
 * Each part's name and share, the largest first.
 * @param {Mix} mix
 */
export function mixList(mix, caption = "") {
    const total = mixTotal(mix);
    const present = [...mix.keys()].filter((paint) => mix[paint]).sort((a, b) => mix[b] - mix[a]);
    const part = (/** @type {number} */ paint) =>
        element("span", "", swatch(paint), `${PAINTS[paint].name} ${formatShare(mix[paint], total)}`);
    return element("div", "mix", ...(caption ? [element("span", "muted", caption)] : []), ...present.map(part));
}
