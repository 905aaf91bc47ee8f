// The findings. Only the command makes them, so they are of the whole profile, and say so when that matters.
import { button, byId, element, replaceKeepingFocus } from "./dom.js";
import { formatShare } from "./format.js";
import { chooseCause } from "./moment_choice.js";
import { paintNamed } from "./paint.js";
import { withLinks } from "./places.js";
import { profile } from "./profile.js";
import { NO_FILTERS, isFiltered, lanes } from "./selection.js";
import { cached, navigate, view } from "./view.js";

/** @typedef {import("./profile.js").Finding} Finding */

/**
 * What shows the same as a finding's command: a part of that, the link's words, and the view.
 * @type {[string, string, Partial<import("./view.js").View>][]}
 */
const DESTINATIONS = [
    ["--aborts", "Show the aborts", { tab: "aborts" }],
    ["--traces", "Show the traces", { tab: "traces" }],
    ["--state gc", "Show who sets it off", { tab: "flame", paint: paintNamed("gc"), zoom: [] }],
    ["--state record", "Show what is compiled", { tab: "flame", paint: paintNamed("compiler"), zoom: [] }],
    ["ljprof info", "Show those stacks", { tab: "flame", search: "[unknown", zoom: [] }],
    ["", "Show the functions", { tab: "functions" }],
];

/**
 * @param {Finding} finding
 * @returns {[string, () => void]}
 */
function destinationOf({ command, group, of_zone: ofZone }) {
    const cause = profile.causes.findIndex(({ number, zone }) => number === group && !!zone === ofZone);
    if (cause >= 0) return ["Show them", () => chooseCause(cause, "flame", NO_FILTERS)];
    const [, words, changes] = DESTINATIONS.filter(([part]) => command.includes(part))[0];
    return [words, () => navigate({ ...NO_FILTERS, ...changes })];
}

/**
 * @param {string} className
 * @param {Finding} finding
 * @param {...Node} more
 */
export function findingCard(className, finding, ...more) {
    const [words, follow] = destinationOf(finding);
    const card = element(
        "div",
        className,
        element("b", "", formatShare(finding.samples, lanes().total)),
        element("p", "", ...withLinks(finding.text)),
        element("div", "", button("link follow", follow, words), ...more),
    );
    card.addEventListener("click", ({ target }) => {
        const isControl = target instanceof Element && target.closest("button, code");
        if (!isControl && getSelection()?.isCollapsed) follow();
    });
    return card;
}

function wholeProfileNotice() {
    const [from, to] = view.range.map((time) => (time / 1e6).toFixed(6));
    const notice = element("p", "", "These findings are of the whole profile, and may not hold for what is selected. ");
    if (from)
        notice.append("For this range, run ", element("code", "", `ljprof report --from ${from} --to ${to}`), ". ");
    notice.append(button("link", () => navigate(NO_FILTERS), "Clear the selection"));
    return notice;
}

export const renderFindings = cached(
    () => [isFiltered(), view.range.join()],
    () => {
        const cards = profile.findings.map((row) => findingCard("finding", row, element("code", "", row.command)));
        const none = element("p", "muted", "Nothing stands out in the profile as a whole.");
        replaceKeepingFocus(byId("finding-scope"), isFiltered() ? [wholeProfileNotice()] : []);
        replaceKeepingFocus(byId("finding-list"), cards.length ? cards : [none]);
    },
);
