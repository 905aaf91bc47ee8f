// The sortable table of functions.
import { byId, clipped, element, titled } from "./dom.js";
import { showInFlameGraph } from "./flame.js";
import { formatAmount, formatExact, formatShare } from "./format.js";
import { mixBar } from "./paint.js";
import { definitionLink } from "./places.js";
import { labelOf, placeOf, profile } from "./profile.js";
import { RowList, tableRow } from "./row_list.js";
import { matches, selection } from "./selection.js";
import { functionWeights } from "./statistics.js";
import { adjust, cached, stepCount, view } from "./view.js";

const functionList = new RowList(byId("function-rows"), 26);
const sortButtons = [...byId("functions").querySelectorAll("button")];

/** The functions that the search leaves, in the table's order. */
const listedFunctions = cached(
    () => [functionWeights(), matches(), view.sort],
    () => {
        const { sampled, self, total } = functionWeights();
        const found = matches();
        const { compare } = new Intl.Collator("en", { numeric: true });
        const { functions } = profile;
        /** @type {Map<string, (a: number, b: number) => number>} */
        const orders = new Map([
            ["total", (a, b) => total[a] - total[b] || self[a] - self[b]],
            ["name", (a, b) => compare(functions[a].name, functions[b].name)],
            ["place", (a, b) => compare(placeOf(functions[a]), placeOf(functions[b]))],
        ]);
        const order = orders.get(view.sort.replace("-", "")) ?? ((a, b) => self[a] - self[b] || total[a] - total[b]);
        const listed = sampled.filter((id) => !found || found.functions[id]).sort(order);
        return view.sort.startsWith("-") ? listed.reverse() : listed;
    },
);

/**
 * A share of the selection, and the same as time or memory.
 * @param {number} weight
 */
export function weightCells(weight) {
    if (!weight) return ["", ""];
    return [
        formatShare(weight, selection().total),
        titled(element("span", "muted", formatAmount(weight)), formatExact(weight)),
    ];
}

/** @param {number} id */
function functionRow(id) {
    const { self, total, mixOf } = functionWeights();
    const subject = profile.functions[id];
    const row = tableRow(
        id === view.selected ? "chosen" : "",
        ...weightCells(self[id]),
        ...weightCells(total[id]),
        mixBar(mixOf(id), selection().total),
        titled(clipped(subject.name), labelOf(subject)),
        definitionLink(id, element("bdi", "", placeOf(subject))),
    );
    row.addEventListener("click", ({ target }) => {
        if (!(target instanceof Element && target.closest("button"))) adjust({ selected: id, details: true });
    });
    return row;
}

export const renderFunctions = cached(
    () => [listedFunctions(), view.selected, stepCount],
    () => {
        const listed = listedFunctions();
        for (const heading of sortButtons)
            heading.dataset.order = view.sort === heading.value ? "▲" : view.sort === `-${heading.value}` ? "▼" : "";
        functionList.show(listed.length, (index) => functionRow(listed[index]));
        functionList.reveal(listed.indexOf(view.selected));
    },
);

/**
 * @param {string} key
 * @returns {boolean} Whether the key means something here.
 */
export function functionTableKey(key) {
    const listed = listedFunctions();
    const next = functionList.rowToward(key, listed.indexOf(view.selected));
    if (next >= 0) adjust({ selected: listed[next] });
    else if (key === "Enter" && view.selected >= 0) showInFlameGraph(view.selected);
    else return false;
    return true;
}

export function startFunctionTable() {
    for (const heading of sortButtons) {
        const [first, second] = [heading.value, `-${heading.value}`];
        const [usual, reverse] = heading.classList.contains("number") ? [second, first] : [first, second];
        heading.addEventListener("click", () => adjust({ sort: view.sort === usual ? reverse : usual }));
    }
}
