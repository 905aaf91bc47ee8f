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

/** The selection's aborts, the costliest first. */
export const rankedAborts = cached(
    () => [selection()],
    () => {
        const rows = profile.aborts.map((abort) => ({ abort, weight: 0 }));
        groupWeights().forEach((weight, group) => {
            if (profile.groupAbort[group] && passesFilters(group)) rows[profile.groupAbort[group] - 1].weight += weight;
        });
        return rows.filter((row) => row.weight).sort((a, b) => b.weight - a.weight);
    },
);

/** @param {import("./profile.js").Abort} abort */
function abortStatus(abort) {
    if (abort.jit_off) return "JIT off";
    if (abort.blacklisted) return "blacklisted";
    if (abort.stitched) return "stitched";
    return abort.partly_compiled ? "side path" : "retrying";
}

export const renderAborts = cached(
    () => [rankedAborts()],
    () =>
        abortList.show(rankedAborts().length, (index) => {
            const { abort, weight } = rankedAborts()[index];
            const name = abort.function.slice(0, abort.function.lastIndexOf(` (${abort.file}:`));
            const reason = `${abort.reason}${abort.inferred ? " (inferred)" : ""}`;
            return tableRow(
                "",
                ...weightCells(weight),
                sourceLink(abort.file, abort.line),
                abort.kind === "loop" ? `loop in ${name}` : name,
                element("span", abort.blacklisted ? "alarm" : "", abortStatus(abort)),
                titled(element("span", "", reason), reason),
                abort.stop?.line ? sourceLink(abort.stop.file, abort.stop.line) : "",
            );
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
