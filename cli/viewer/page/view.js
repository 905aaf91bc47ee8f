// What the user is looking at. All of it is kept in the address, so a view can be reloaded or sent on.
import { profile } from "./profile.js";

export const TABS = ["flame", "functions", "source", "traces", "aborts", "findings", "stalls", "waits", "holders"];

/** The tabs that this kind of profile has. */
export function shownTabs() {
    if (profile.mode === "heap") return ["flame", "functions", "source", "holders"];
    const has = { stalls: profile.period > 0, waits: profile.waits.length > 0, holders: false };
    return TABS.filter((tab) => has[/** @type {keyof typeof has} */ (tab)] ?? true);
}

/** Ranges and lengths are in microseconds. Empty lists and -1 mean "no choice". */
const DEFAULT_VIEW = {
    tab: "flame",
    range: /** @type {number[]} */ ([]),
    shown: /** @type {number[]} */ ([]),
    lane: -1,
    paint: -1,
    zone: -1,
    trace: -1,
    /** The zone whose instances `slower` is about; 0 for stalls. */
    track: -1,
    slower: -1,
    moment: -1,
    cause: -1,
    noIdle: false,
    search: "",
    inverted: false,
    luaOnly: false,
    zoom: /** @type {number[]} */ ([]),
    selected: -1,
    file: -1,
    line: 0,
    sort: "-self",
    details: true,
    theme: "",
};

/** @typedef {typeof DEFAULT_VIEW} View */

/** @type {View} */
export const view = { ...DEFAULT_VIEW };

/** @type {() => void} */
let renderView = () => {};
let renderPending = false;
let addressTimer = 0;
/** What the last step adjusted, or "". */
let adjusted = "";
/** Counts the steps, so that a link that is followed again has its effect again. */
export let stepCount = 0;

export function requestRender() {
    if (renderPending) return;
    renderPending = true;
    requestAnimationFrame(() => {
        renderPending = false;
        renderView();
    });
}

function viewAddress() {
    const defaults = new Map(Object.entries(DEFAULT_VIEW));
    const changed = Object.entries(view).filter(([key, value]) => `${value}` !== `${defaults.get(key)}`);
    const query = new URLSearchParams(changed.map(([key, value]) => [key, `${value}`]));
    return `#${query.toString().replaceAll("%2C", ",")}`;
}

/**
 * A small or continuous change. Back undoes a run of the same kind as one step.
 * @param {Partial<View>} changes
 */
export function adjust(changes) {
    const kind = Object.keys(changes).join();
    if (kind !== adjusted) {
        const before = viewAddress();
        navigate(changes);
        adjusted = viewAddress() === before ? "" : kind;
        return;
    }
    Object.assign(view, changes);
    requestRender();
    // Browsers limit how often the address may change.
    clearTimeout(addressTimer);
    addressTimer = setTimeout(() => history.replaceState(null, "", viewAddress()), 150);
}

/** The next adjustment is a step of its own. */
export function endAdjusting() {
    adjusted = "";
}

/**
 * A step that Back undoes.
 * @param {Partial<View>} changes
 */
export function navigate(changes) {
    adjusted = "";
    stepCount++;
    const before = viewAddress();
    history.replaceState(null, "", before);
    Object.assign(view, changes);
    if (viewAddress() !== before) history.pushState(null, "", viewAddress());
    requestRender();
}

/**
 * @param {string} text
 * @param {unknown} fallback
 */
function parseLike(text, fallback) {
    if (Array.isArray(fallback)) return text.split(",").map(Number).filter(Number.isFinite);
    if (typeof fallback === "number") return /^\d+$/.test(text) ? Number(text) : fallback;
    return typeof fallback === "boolean" ? text === "true" : text;
}

/** The address may have been edited, or belong to another profile. */
function readAddress() {
    const query = new URLSearchParams(location.hash.slice(1));
    for (const [key, fallback] of Object.entries(DEFAULT_VIEW)) {
        const text = query.get(key);
        Object.assign(view, { [key]: text ? parseLike(text, fallback) : fallback });
    }
    if (!shownTabs().includes(view.tab)) view.tab = DEFAULT_VIEW.tab;
    if (view.range.length !== 2 || view.range[0] >= view.range[1]) view.range = [];
    if (view.shown.length !== 2 || view.shown[0] >= view.shown[1]) view.shown = [];
    if (view.selected >= profile.functions.length) view.selected = -1;
    if (view.file >= profile.files.length) view.file = -1;
    if (view.zone >= profile.zones.length) view.zone = -1;
    if (view.moment >= profile.momentStart.length) view.moment = -1;
    if (view.cause >= profile.causes.length) view.cause = -1;
    if (!profile.traces.some((trace) => trace.id === view.trace)) view.trace = -1;
}

/** @param {() => void} render */
export function startView(render) {
    renderView = render;
    addEventListener("popstate", () => {
        adjusted = "";
        stepCount++;
        readAddress();
        requestRender();
    });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", requestRender);
    readAddress();
    render();
}

/**
 * Runs `compute` again only when one of its inputs is no longer the same value or object.
 * @template Result
 * @param {() => unknown[]} inputs
 * @param {() => Result} compute
 * @returns {() => Result}
 */
export function cached(inputs, compute) {
    /** @type {{ inputs: unknown[], result: Result } | undefined} */
    let last;
    return () => {
        const now = inputs();
        if (!last || last.inputs.some((input, i) => input !== now[i])) last = { inputs: now, result: compute() };
        return last.result;
    };
}
