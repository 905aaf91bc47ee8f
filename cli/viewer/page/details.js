// The side panel: the selected function with its callers and callees, or else where to start looking.
import { button, byId, clipped, element, replaceKeepingFocus, titled } from "./dom.js";
import { findingCard } from "./findings.js";
import { showInFlameGraph } from "./flame.js";
import { formatAmount, formatExact, formatShare } from "./format.js";
import { momentInWords } from "./moment_tracks.js";
import { causeOf } from "./moments.js";
import { mixBar, mixList } from "./paint.js";
import { definitionLink, shortPlaceOf, showFunctionSource } from "./places.js";
import { labelOf, profile } from "./profile.js";
import { isFiltered, matches, selection } from "./selection.js";
import { causeWithLinks, usualInWords } from "./stall_list.js";
import { functionWeights, neighbours } from "./statistics.js";
import { cached, navigate, view } from "./view.js";
import { words } from "./words.js";

const MOST_RANKED = 12;

/**
 * @param {string} id
 * @param {string} heading
 * @param {[number, number][]} ranked Functions and weights, the heaviest first.
 */
function rankedSection(id, heading, ranked) {
    const { total } = selection();
    const rows = ranked.slice(0, MOST_RANKED).map(([selected, weight]) => {
        const subject = profile.functions[selected];
        const place = element("span", "muted", clipped(shortPlaceOf(subject)));
        const name = element("span", "", element("span", "", `${subject.name} `), place);
        const row = button("ranked", () => navigate({ selected }), element("b", "", formatShare(weight, total)), name);
        row.style.setProperty("--share", `${(100 * weight) / ranked[0][1]}%`);
        return titled(row, `${labelOf(subject)}\n${formatAmount(weight)}, ${formatExact(weight)}`);
    });
    const rest = ranked.length - rows.length;
    const section = element("section", "", element("h3", "", heading), ...rows);
    if (rest || !rows.length) section.append(element("p", "muted", rest ? `and ${rest} more` : "None"));
    section.id = id;
    return section;
}

function overview() {
    const { sampled, self, total } = functionWeights();
    const found = matches();
    const weights = found ? total : self;
    const listed = sampled.filter((id) => (found ? found.functions[id] : self[id]));
    const ranked = listed.map((id) => /** @type {[number, number]} */ ([id, weights[id]])).sort((a, b) => b[1] - a[1]);
    const hottest = rankedSection("hottest", found ? "Matches, by total" : words().top, ranked);
    if (found || isFiltered() || !profile.findings.length) return [hottest];
    const findings = profile.findings.map((finding) => findingCard("hint", finding));
    return [element("section", "", element("h3", "", "Findings"), ...findings), hottest];
}

/** What is known of the stall or the cause that is chosen. */
function chosenStalls() {
    const cause = view.moment >= 0 ? causeOf(view.moment) : profile.causes[view.cause];
    if (!cause) return [];
    const heading = view.moment >= 0 ? momentInWords(view.moment) : `${cause.count} × ${cause.lengths}`;
    const section = element(
        "section",
        "",
        element("p", "name", heading),
        element("p", "", ...causeWithLinks(cause)),
        element("p", "muted", usualInWords(cause)),
    );
    section.id = "chosen-stall";
    return [section];
}

/**
 * @param {string} id
 * @param {string} name
 * @param {number} weight
 */
function figureCard(id, name, weight) {
    const card = element(
        "div",
        "card",
        element("span", "muted", name),
        element("b", "", formatShare(weight, selection().total)),
        element("span", "", formatAmount(weight)),
        element("span", "muted", formatExact(weight)),
    );
    card.id = id;
    return card;
}

/** @param {number} id */
function functionDetails(id) {
    const { self, total, mixOf } = functionWeights();
    const subject = profile.functions[id];
    const close = titled(
        button("icon", () => navigate({ selected: -1 }), "×"),
        "Deselect",
    );
    const actions = [button("", () => showInFlameGraph(id), "Zoom in flame graph")];
    if (subject.file >= 0) actions.push(button("", () => showFunctionSource(id), "Source"));
    return [
        element(
            "section",
            "",
            element("div", "heading", element("h2", "name", subject.name), close),
            element("div", "place", definitionLink(id)),
            element("div", "cards", figureCard("self", "Self", self[id]), figureCard("total", "Total", total[id])),
            mixBar(mixOf(id), total[id]),
            mixList(mixOf(id)),
            element("div", "actions", ...actions),
        ),
        rankedSection("callers", words().callers, neighbours(-1)),
        rankedSection("callees", words().callees, neighbours(1)),
    ];
}

export const renderDetails = cached(
    () => [functionWeights(), matches(), view.selected],
    () =>
        replaceKeepingFocus(byId("details"), [
            ...chosenStalls(),
            ...(view.selected < 0 ? overview() : functionDetails(view.selected)),
        ]),
);
