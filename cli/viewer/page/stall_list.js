// The Stalls tab: the causes, and then each stall, as `report --stalls` has them.
import { button, byId, element, replaceKeepingFocus, titled } from "./dom.js";
import { formatAmount, formatCount, formatMicroseconds, formatTime } from "./format.js";
import { chooseCause, chooseMoment, isOnChosenLane } from "./moment_choice.js";
import { chosenMoments, momentName, momentSpan } from "./moments.js";
import { functionLink } from "./places.js";
import { profile } from "./profile.js";
import { RowList, tableRow } from "./row_list.js";
import { cached, view } from "./view.js";

/** @typedef {import("./profile.js").Cause} Cause */

const MOST_CAUSES = 20;

export const stallList = new RowList(byId("stall-rows"), 26);

/** Those that touch the range, on the chosen thread; longest first. */
export const listedStalls = cached(
    () => [view.range[0], view.range[1], view.lane],
    () => {
        const { stallMoment, stallCause, momentLength, causes } = profile;
        const [from = -Infinity, to = Infinity] = view.range;
        const all = [...stallMoment.keys()].filter((stall) => {
            const [start, end] = momentSpan(stallMoment[stall]);
            return start < to && end > from && isOnChosenLane(stallMoment[stall]);
        });
        all.sort((a, b) => momentLength[stallMoment[b]] - momentLength[stallMoment[a]]);
        const standingOut = all.filter((stall) => causes[stallCause[stall]].standsOut);
        return { rows: standingOut.length ? standingOut : all, standingOut: standingOut.length };
    },
);

/**
 * A cause's words, with a link for each function.
 * @param {Cause} cause
 */
export function causeWithLinks({ cause, frames }) {
    if (!frames.length) return [cause];
    return ["in ", ...frames.flatMap((label, i) => [i ? " > " : "", ...functionLink(label)])];
}

/** @param {Cause} cause */
export function usualInWords({ zone, out_of: count, usual }) {
    const noun = zone ? profile.zones[zone].name : "stretch of work";
    return `The usual ${noun} takes ${usual} (the median of ${formatCount(count)}).`;
}

/**
 * @param {number} index
 * @param {number} listed How many of its stalls are in the list.
 */
function causeCard(index, listed) {
    const cause = profile.causes[index];
    const times = cause.count === 1 ? "Once" : `${formatCount(cause.count)} times`;
    const show = button("link", () => chooseCause(index, "flame"), `${times}, ${cause.lengths}`);
    const part = listed < cause.count ? ` These figures are of the whole recording; ${listed} of them below.` : "";
    return element(
        "div",
        index === view.cause ? "cause chosen" : "cause",
        element(
            "p",
            "",
            element("b", "", titled(show, "Show their samples")),
            ", ",
            ...causeWithLinks(cause),
            ".",
            cause.caveat,
        ),
        element("p", "muted", usualInWords(cause), part),
    );
}

function causeCards() {
    /** @type {Map<number, number>} */
    const counts = new Map();
    for (const stall of listedStalls().rows)
        counts.set(profile.stallCause[stall], (counts.get(profile.stallCause[stall]) ?? 0) + 1);
    const causes = [...counts].sort((a, b) => a[0] - b[0]);
    const notes = [
        listedStalls().standingOut ? "" : `None stands out. ${usualInWords(profile.causes[causes[0][0]])}`,
        Math.max(view.paint, view.zone, view.trace) < 0 ? "" : "This tab follows only the range and the thread.",
        causes.some(([index]) => profile.causes[index].guessed)
            ? "This capture does not say when a thread waited, so every gap between samples counts as a wait."
            : "",
    ];
    const cards = listedStalls().standingOut ? causes.slice(0, MOST_CAUSES) : [];
    return [
        ...notes.filter((note) => note).map((note) => element("p", "muted", note)),
        ...cards.map(([index, listed]) => causeCard(index, listed)),
    ];
}

/** @param {number} stall */
function stallRow(stall) {
    const moment = profile.stallMoment[stall];
    const { name, tid } = profile.threads[profile.momentThread[moment]];
    const amount = (/** @type {number} */ weight) => (weight ? formatAmount(weight) : "");
    const show = button("link primary", () => chooseMoment(moment, "flame"), formatTime(profile.momentStart[moment]));
    return tableRow(
        chosenMoments()?.flags[moment] ? "chosen" : "",
        titled(show, "Show its samples"),
        formatMicroseconds(profile.momentLength[moment]),
        amount(profile.stallRunning[stall]),
        amount(profile.stallBlocked[stall]),
        momentName(moment),
        `${name} ${tid}`,
        element("span", "", ...causeWithLinks(profile.causes[profile.stallCause[stall]])),
    );
}

export const renderStalls = cached(
    () => [listedStalls(), chosenMoments(), view.paint, view.zone, view.trace],
    () => {
        const { rows } = listedStalls();
        replaceKeepingFocus(byId("causes"), causeCards());
        stallList.show(rows.length, (index) => stallRow(rows[index]));
    },
);
