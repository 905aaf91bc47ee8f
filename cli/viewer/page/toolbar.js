// Everything around the views: the heading, tabs, switches, search, legend and the filters in force.
import { button, byId, element, replaceKeepingFocus, titled } from "./dom.js";
import { toggleMode } from "./flame.js";
import { formatAmount, formatCount, formatExact, formatMicroseconds, formatShare } from "./format.js";
import { momentInWords } from "./moment_tracks.js";
import { NO_MOMENTS, chosenMoments, currentTrack } from "./moments.js";
import { PAINTS, mixTotal, swatch } from "./paint.js";
import { PANELS } from "./panels.js";
import { withLinks } from "./places.js";
import { profile } from "./profile.js";
import { lanes, matchedWeight, matches, selection } from "./selection.js";
import { TABS, adjust, cached, navigate, shownTabs, view } from "./view.js";
import { applyWords, headingFacts } from "./words.js";

export const searchField = /** @type {HTMLInputElement} */ (byId("search"));
export const thresholdField = /** @type {HTMLInputElement} */ (byId("threshold"));
export const helpDialog = /** @type {HTMLDialogElement} */ (byId("help"));
const zoneChoice = /** @type {HTMLSelectElement} */ (byId("zone"));

function currentTheme() {
    if (view.theme === "dark" || view.theme === "light") return view.theme;
    return matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
}

export function toggleTheme() {
    adjust({ theme: currentTheme() === "dark" ? "light" : "dark" });
}

/** Callers' colours need a key too, though no sample may end in them. The last paint is that of no code. */
const framePaints = cached(
    () => [],
    () => new Set(profile.nodePaint.filter((paint) => paint < PAINTS.length - 1)),
);

function legendItems() {
    const { mix } = selection();
    return PAINTS.flatMap(({ name, meaning }, paint) => {
        if (!mix[paint])
            return framePaints().has(paint) ? titled(element("span", "muted", swatch(paint), name), meaning) : [];
        const choose = () => navigate({ paint: view.paint === paint ? -1 : paint });
        const item = button(
            "",
            choose,
            swatch(paint),
            `${name} `,
            element("b", "", formatShare(mix[paint], mixTotal(mix))),
        );
        item.ariaPressed = `${view.paint === paint}`;
        return titled(item, `${meaning}. Click to keep only these samples.`);
    });
}

function chosenMomentsInWords() {
    const count = formatCount(chosenMoments()?.count ?? 0);
    if (view.moment >= 0) return momentInWords(view.moment);
    if (view.cause >= 0) return `${count} × ${profile.causes[view.cause].cause}`;
    const track = currentTrack();
    const least = view.slower ? ` of ${formatMicroseconds(view.slower)} or more` : "";
    return `${count} × ${track?.zone ? track.name : "stall"}${least}`;
}

function filterChips() {
    const chip = (/** @type {string} */ text, /** @type {Partial<import("./view.js").View>} */ undone) =>
        titled(
            button("chip", () => navigate(undone), element("span", "", text)),
            `${text}. Click to remove this filter.`,
        );
    const chips = [];
    if (view.range.length) {
        const decimals = view.range[1] - view.range[0] < 1e4 ? 6 : 3;
        const [from, to] = view.range.map((time) => (time / 1e6).toFixed(decimals));
        chips.push(chip(`${from} – ${to} s`, { range: [], shown: [] }));
    }
    if (chosenMoments()) chips.push(chip(chosenMomentsInWords(), NO_MOMENTS));
    if (view.lane >= 0) chips.push(chip(lanes().list[view.lane]?.name ?? "No such thread", { lane: -1 }));
    if (view.paint >= 0) chips.push(chip(PAINTS[view.paint]?.name ?? "No such state", { paint: -1 }));
    const trace = profile.traces.find(({ id }) => id === view.trace);
    if (trace) chips.push(chip(`Trace #${trace.trace}`, { trace: -1 }));
    return chips;
}

const renderSelection = cached(
    () => [selection(), matches()],
    () => {
        const { total } = selection();
        const share = total === lanes().total ? "" : ` · ${formatShare(total, lanes().total)} of all`;
        replaceKeepingFocus(byId("legend"), legendItems());
        replaceKeepingFocus(byId("chips"), filterChips());
        for (const tab of TABS) {
            const count = PANELS[tab].badge?.() ?? 0;
            byId(`tab-${tab}`).querySelector(".badge")?.remove();
            if (count)
                byId(`tab-${tab}`).append(
                    element("span", "badge", typeof count === "string" ? count : formatCount(count)),
                );
        }
        byId("selected").textContent = `${formatAmount(total)} · ${formatExact(total)}${share}`;
        byId("matched").textContent = matches() ? `${formatShare(matchedWeight(), total)} matched` : "";
    },
);

function renderThreshold() {
    const track = currentTrack();
    byId("slower").hidden = !track;
    byId("slower-name").textContent = track?.name ?? "";
    // While it is typed, "1." must stay.
    if (thresholdOfField() !== view.slower) thresholdField.value = view.slower < 0 ? "" : `${view.slower / 1e3}`;
}

function thresholdOfField() {
    const milliseconds = thresholdField.value.trim() ? Number(thresholdField.value.replace(",", ".")) : NaN;
    return milliseconds >= 0 && milliseconds < 1e12 ? Math.round(milliseconds * 1e3) : -1;
}

export function renderToolbar() {
    document.documentElement.dataset.theme = currentTheme();
    for (const tab of TABS) byId(`tab-${tab}`).ariaSelected = `${tab === view.tab}`;
    byId("inverted").ariaPressed = `${view.inverted}`;
    byId("lua-only").ariaPressed = `${view.luaOnly}`;
    byId("no-idle").ariaPressed = `${view.noIdle}`;
    byId("show-details").ariaPressed = `${view.details}`;
    byId("inverted").hidden = view.tab !== "flame";
    byId("reset-zoom").hidden = view.tab !== "flame" || !view.zoom.length;
    byId("function-tools").hidden = view.tab !== "flame" && view.tab !== "functions";
    if (searchField.value !== view.search) searchField.value = view.search;
    zoneChoice.selectedIndex = view.zone + 1;
    renderThreshold();
    renderSelection();
}

function fillHeading() {
    applyWords();
    document.title = `${profile.title} – ljprof`;
    titled(byId("title"), profile.title).textContent = profile.title;
    titled(byId("facts"), headingFacts().join(" · ")).textContent = headingFacts().join(" · ");
    byId("warnings").replaceChildren(...profile.warnings.map((warning) => element("p", "", ...withLinks(warning))));
    if (!profile.filters) return;
    const part = `${formatShare(lanes().total, profile.unfilteredWeight)} of the recording`;
    byId("filters").append("This page is filtered by ", element("code", "", profile.filters), `. It has ${part}.`);
}

export function startToolbar() {
    const onClick = (/** @type {string} */ id, /** @type {() => void} */ action) =>
        byId(id).addEventListener("click", action);
    fillHeading();
    for (const tab of TABS) {
        byId(`tab-${tab}`).hidden = !shownTabs().includes(tab);
        onClick(`tab-${tab}`, () => navigate({ tab }));
    }
    onClick("inverted", () => toggleMode("inverted"));
    onClick("lua-only", () => toggleMode("luaOnly"));
    byId("lua-only").hidden = profile.mode === "heap";
    byId("no-idle").hidden = !profile.groupIdle.includes(1);
    onClick("no-idle", () => navigate({ noIdle: !view.noIdle }));
    onClick("reset-zoom", () => navigate({ zoom: [] }));
    onClick("show-details", () => adjust({ details: !view.details }));
    onClick("theme", toggleTheme);
    onClick("show-help", () => helpDialog.showModal());
    onClick("help", () => helpDialog.close());
    searchField.addEventListener("input", () => adjust({ search: searchField.value, selected: -1 }));
    thresholdField.addEventListener("input", () =>
        adjust({ ...NO_MOMENTS, track: currentTrack()?.zone ?? -1, slower: thresholdOfField() }),
    );

    zoneChoice.hidden = profile.zones.length < 2;
    zoneChoice.append(...profile.zones.map((zone) => element("option", "", zone.name || "Outside any zone")));
    zoneChoice.addEventListener("change", () => navigate({ zone: zoneChoice.selectedIndex - 1 }));
}
