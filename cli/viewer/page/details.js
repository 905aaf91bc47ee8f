// The side panel: the selected function with its callers and callees, or else where to start looking.
import { button, byId, element, titled } from "./dom.js";
import { showInFlameGraph } from "./flame.js";
import { formatAmount, formatExact, formatShare } from "./format.js";
import { mixBar, mixList } from "./paint.js";
import { labelOf, placeOf, profile } from "./profile.js";
import { lanes, matches, selection } from "./selection.js";
import { showFunctionSource } from "./source.js";
import { functionWeights, neighbours } from "./statistics.js";
import { cached, navigate, view } from "./view.js";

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
        const place = subject.file < 0 ? "" : placeOf(subject).replace(/.*\//, "");
        const name = element("span", "", `${subject.name} `, element("span", "muted", place));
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
    const hottest = rankedSection("hottest", found ? "Matches, by total" : "Top functions, by self", ranked);
    if (found || !profile.findings.length) return [hottest];
    const findings = profile.findings.map(({ text, samples }) =>
        button(
            "hint",
            () => navigate({ tab: "findings" }),
            element("b", "", formatShare(samples, lanes().total)),
            ` ${text}`,
        ),
    );
    return [hottest, element("section", "", element("h3", "", "Findings"), ...findings)];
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
            element("div", "place", placeOf(subject)),
            element("div", "cards", figureCard("self", "Self", self[id]), figureCard("total", "Total", total[id])),
            mixBar(mixOf(id), total[id]),
            mixList(mixOf(id)),
            element("div", "actions", ...actions),
        ),
        rankedSection("callers", "Callers", neighbours(-1)),
        rankedSection("callees", "Callees", neighbours(1)),
    ];
}

export const renderDetails = cached(
    () => [functionWeights(), matches(), view.selected],
    () => byId("details").replaceChildren(...(view.selected < 0 ? overview() : functionDetails(view.selected))),
);
