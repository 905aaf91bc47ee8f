// The keyboard. The list in page.html says the same to the user.
import { resetFlameCursor, showInFlameGraph, toggleMode } from "./flame.js";
import { chooseSlowest, stepThroughMoments, toggleSlowOnes } from "./moment_choice.js";
import { currentTrack } from "./moments.js";
import { PANELS, emptyMessage } from "./panels.js";
import { showFunctionSource } from "./places.js";
import { NO_FILTERS, matches } from "./selection.js";
import { functionWeights } from "./statistics.js";
import { scaleRange, stepRange, zoomTimeline } from "./timeline.js";
import { helpDialog, searchField, thresholdField, toggleTheme } from "./toolbar.js";
import { TABS, adjust, navigate, shownTabs, view } from "./view.js";

/** Undoes one thing at a time, the narrowest first. */
function stepOut() {
    resetFlameCursor();
    if (view.zoom.length || view.selected >= 0) navigate({ zoom: [], selected: -1 });
    else if (view.search) navigate({ search: "" });
    else navigate(NO_FILTERS);
}

/** @param {-1 | 1} direction */
function stepThroughMatches(direction) {
    const { sampled, total } = functionWeights();
    const found = sampled.filter((id) => matches()?.functions[id]).sort((a, b) => total[b] - total[a]);
    const current = found.indexOf(view.selected);
    const next = found.at(current < 0 && direction < 0 ? -1 : (current + direction) % found.length);
    if (next === undefined) return;
    if (view.tab === "flame") showInFlameGraph(next);
    else adjust({ selected: next });
}

function beginSearch() {
    if (view.tab !== "flame" && view.tab !== "functions") navigate({ tab: "functions" });
    // The field can take the focus once it is shown.
    if (searchField.offsetParent) searchField.select();
    else requestAnimationFrame(() => searchField.select());
}

/** @type {Record<string, (() => void) | undefined>} */
const KEY_ACTIONS = {
    ...Object.fromEntries(TABS.map((_, index) => [index + 1, () => navigate({ tab: shownTabs()[index] ?? view.tab })])),
    "/": beginSearch,
    n: () => stepThroughMatches(1),
    N: () => stepThroughMatches(-1),
    i: () => toggleMode("inverted"),
    l: () => toggleMode("luaOnly"),
    s: () => showFunctionSource(view.selected),
    d: () => adjust({ details: !view.details }),
    t: toggleTheme,
    "[": () => stepRange(-1),
    "]": () => stepRange(1),
    "{": () => scaleRange(0.5),
    "}": () => scaleRange(2),
    z: zoomTimeline,
    w: chooseSlowest,
    f: () => stepThroughMoments(1, true),
    F: () => stepThroughMoments(-1, true),
    ".": () => stepThroughMoments(1, false),
    ",": () => stepThroughMoments(-1, false),
    a: () => toggleSlowOnes(currentTrack()),
    ">": () => {
        thresholdField.focus();
        thresholdField.select();
    },
    "?": () => helpDialog.showModal(),
    Escape: stepOut,
};

/**
 * @param {KeyboardEvent} press
 * @returns {boolean} Whether the key was used.
 */
function handleKey({ key, target, shiftKey }) {
    if (target === searchField) {
        if (key === "Enter") stepThroughMatches(shiftKey ? -1 : 1);
        else if (key === "Escape") adjust({ search: "" });
        if (key === "Escape" || key === "ArrowDown") searchField.blur();
        return key === "Enter" || key === "Escape";
    }
    if (target === thresholdField) {
        if (key === "Escape") adjust({ slower: -1 });
        if (key === "Escape" || key === "Enter") thresholdField.blur();
        return key === "Escape" || key === "Enter";
    }
    if (target instanceof HTMLSelectElement || (key === "Enter" && target instanceof HTMLButtonElement)) return false;
    const action = KEY_ACTIONS[key];
    action?.();
    const used = !!action || (!emptyMessage() && !!PANELS[view.tab].key?.(key));
    // A button that was clicked earlier would otherwise take the next Enter.
    if (used && target instanceof HTMLButtonElement && (action || view.tab !== "source")) target.blur();
    return used;
}

export function startKeys() {
    addEventListener("keydown", (press) => {
        // Many keyboards make brackets with AltGr, which some systems report as Ctrl and Alt.
        const isBrowsers = (press.ctrlKey || press.metaKey || press.altKey) && !press.getModifierState("AltGraph");
        if (!isBrowsers && !helpDialog.open && handleKey(press)) press.preventDefault();
    });
}
