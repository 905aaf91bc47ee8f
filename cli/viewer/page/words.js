// What things are called in each kind of profile.
import { byId } from "./dom.js";
import { formatAmount, formatBytes, formatCount, formatMicroseconds } from "./format.js";
import { profile } from "./profile.js";
import { lanes } from "./selection.js";

const OF_CALLS = {
    functions: "Functions",
    function: "Function",
    callers: "Callers",
    callees: "Callees",
    kinds: "What ran",
    top: "Top functions, by self",
    invert: "Start from the functions that were running (i)",
};

/** A heap's stacks are paths of references. */
const OF_REFERENCES = {
    functions: "Names",
    function: "Name",
    callers: "Held by",
    callees: "Holds",
    kinds: "Types",
    top: "Types, by size",
    invert: "Start from the types of object (i)",
};

export function words() {
    return profile.mode === "heap" ? OF_REFERENCES : OF_CALLS;
}

/** Fills in the elements of page.html that name a word. */
export function applyWords() {
    const known = new Map(Object.entries(words()));
    for (const found of document.querySelectorAll("[data-word]"))
        found.textContent = known.get(found.getAttribute("data-word") ?? "") ?? "";
    byId("inverted").title = words().invert;
}

/** What the heading says of the whole profile. */
export function headingFacts() {
    const { mode, live, span, period, sampleCount, coroutineWeight, otherBytes } = profile;
    const { total, threadCount } = lanes();
    if (mode === "heap")
        return [`${formatBytes(total)} of Lua heap`, ...(otherBytes ? [`${formatBytes(otherBytes)} not Lua's`] : [])];
    const quantity = { cpu: "CPU time", wall: "wall time", alloc: live ? "still live" : "allocated" }[mode];
    return [
        `${formatAmount(total - coroutineWeight)} ${quantity} in ${formatMicroseconds(span[1] - span[0])}`,
        ...(coroutineWeight ? [`${formatAmount(coroutineWeight)} of coroutines waiting`] : []),
        sampleCount,
        ...(period ? [`${formatCount(Math.round(1 / period))} Hz`] : []),
        `${threadCount} thread${threadCount === 1 ? "" : "s"}`,
    ];
}
