// The tabs: how each is drawn, what it counts, its keys, and what it says when it has nothing.
import { renderFindings } from "./findings.js";
import { flameKey, renderFlame } from "./flame.js";
import { formatCount } from "./format.js";
import { functionTableKey, renderFunctions } from "./function_table.js";
import { abortList, rankedAborts, rankedTraces, renderAborts, renderTraces, traceList } from "./jit_views.js";
import { profile } from "./profile.js";
import { isFiltered, lanes, selection } from "./selection.js";
import { renderSource, sourceKey } from "./source.js";
import { listedStalls, renderStalls, stallList } from "./stall_list.js";
import { holderList, renderHolders, renderWaits, waitList } from "./summary_tables.js";
import { view } from "./view.js";

/**
 * @typedef {object} Panel
 * @property {() => void} render
 * @property {(key: string) => boolean} [key] Returns whether the key means something there.
 * @property {() => number | string} [badge] For the selection.
 * @property {() => string} [whyEmpty] Or "".
 * @property {boolean} [needsNoSamples]
 */

/**
 * @param {number} selected
 * @param {number} all
 * @param {string} things
 * @param {string} ifNone
 */
function whyNone(selected, all, things, ifNone) {
    if (selected) return "";
    if (!all || !isFiltered()) return ifNone;
    return `This selection has no ${things}, but the whole profile has ${formatCount(all)}. Escape clears it.`;
}

/** @type {Record<string, Panel>} */
export const PANELS = {
    flame: { render: renderFlame, key: flameKey },
    functions: { render: renderFunctions, key: functionTableKey },
    source: {
        render: renderSource,
        key: sourceKey,
        whyEmpty: () =>
            profile.files.length ? "" : "This profile has no Lua function, so there is no source to show.",
    },
    traces: {
        render: renderTraces,
        key: (key) => traceList.key(key),
        badge: () => rankedTraces().rows.length,
        whyEmpty: () =>
            whyNone(rankedTraces().rows.length, profile.traces.length, "traces", "No sample fell in compiled code."),
    },
    aborts: {
        render: renderAborts,
        key: (key) => abortList.key(key),
        badge: () => rankedAborts().length,
        whyEmpty: () =>
            whyNone(
                rankedAborts().length,
                profile.aborts.length,
                "aborts",
                "No sampled loop or function is known to have failed to compile.",
            ),
    },
    findings: {
        render: renderFindings,
        badge: () => (isFiltered() && profile.findings.length ? "overall" : profile.findings.length),
        needsNoSamples: true,
    },
    stalls: {
        render: renderStalls,
        key: (key) => stallList.key(key),
        badge: () => listedStalls().standingOut,
        whyEmpty: () =>
            whyNone(listedStalls().rows.length, profile.stallMoment.length, "long stretches", "There are no stalls."),
        needsNoSamples: true,
    },
    waits: { render: renderWaits, key: (key) => waitList.key(key), needsNoSamples: true },
    holders: { render: renderHolders, key: (key) => holderList.key(key), needsNoSamples: true },
};

/** Why the current tab has nothing to show, or "". */
export function emptyMessage() {
    const { whyEmpty, needsNoSamples } = PANELS[view.tab];
    if (!lanes().total) return "This profile has no samples.";
    if (!selection().total && !needsNoSamples)
        return "No samples are left by this range and these filters. Escape clears them.";
    return whyEmpty?.() ?? "";
}
