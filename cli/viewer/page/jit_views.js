// What the JIT did and did not compile: traces, aborts and findings.
import { button, byId, element, titled } from "./dom.js";
import { formatBytes, formatShare } from "./format.js";
import { weightCells } from "./function_table.js";
import { emptyMix, mixBar, mixTotal } from "./paint.js";
import { profile } from "./profile.js";
import { RowList, tableRow } from "./row_list.js";
import { groupWeights, passesFilters, selection } from "./selection.js";
import { sourceLink } from "./source.js";
import { cached, navigate } from "./view.js";

/** @typedef {import("./profile.js").Trace} Trace */

const traceList = new RowList(byId("trace-rows"), 26);
const abortList = new RowList(byId("abort-rows"), 26);

/** The selection's traces: families by weight, and in each the root before the others. */
export const rankedTraces = cached(
    () => [selection()],
    () => {
        const rows = new Map(profile.traces.map((trace) => [trace.id, { trace, mix: emptyMix(), own: 0, family: 0 }]));
        groupWeights().forEach((weight, group) => {
            const row = rows.get(profile.groupTrace[group]);
            if (!row || !passesFilters(group)) return;
            row.mix[profile.stackPaint[profile.groupStack[group]]] += weight;
            row.own += weight;
            (rows.get(row.trace.family) ?? row).family += weight;
        });
        const familyWeight = (/** @type {Trace} */ trace) =>
            (rows.get(trace.family) ?? rows.get(trace.id))?.family ?? 0;
        return [...rows.values()]
            .filter((row) => row.own || row.family)
            .sort(
                (a, b) =>
                    familyWeight(b.trace) - familyWeight(a.trace) ||
                    a.trace.family - b.trace.family ||
                    b.family - a.family ||
                    b.own - a.own,
            );
    },
);

export const renderTraces = cached(
    () => [rankedTraces()],
    () => {
        const ranked = rankedTraces();
        const heaviest = ranked.reduce((most, row) => Math.max(most, mixTotal(row.mix)), 0);
        const manyProcesses = new Set(profile.traces.map((trace) => trace.pid)).size > 1;
        traceList.show(ranked.length, (index) => {
            const { trace, mix, own, family } = ranked[index];
            const show = () => navigate({ trace: trace.id, tab: "flame", zoom: [] });
            const origin = trace.parent === null ? "" : ` (${trace.parent}/${trace.exit ?? "stitch"})`;
            const name = element(
                "span",
                "",
                titled(button("link", show, `#${trace.trace}`), "Show its samples in the flame graph"),
                element("span", "muted", origin, manyProcesses && family ? ` pid ${trace.pid}` : ""),
            );
            return tableRow(
                family ? "root" : "side",
                family ? formatShare(family, selection().total) : "",
                ...weightCells(own),
                mixBar(mix, heaviest),
                name,
                trace.kind,
                trace.link ?? "",
                formatBytes(trace.code_bytes),
                sourceLink(trace.file, trace.line),
            );
        });
    },
);

export const renderAborts = cached(
    () => [selection()],
    () =>
        abortList.show(profile.aborts.length, (index) => {
            const abort = profile.aborts[index];
            const status = abort.blacklisted ? element("span", "badge alarm", "blacklisted") : "";
            const reason = titled(element("span", "", abort.reason), abort.reason);
            return tableRow("", ...weightCells(abort.samples), status, reason, sourceLink(abort.file, abort.line));
        }),
);

export const renderFindings = cached(
    () => [],
    () => {
        const card = (/** @type {import("./profile.js").Finding} */ { text, command }) =>
            element("div", "finding", element("p", "", text), element("code", "", command));
        byId("finding-list").replaceChildren(...profile.findings.map(card));
    },
);
