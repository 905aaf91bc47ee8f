// What the JIT did and did not compile: traces and aborts.
import { button, byId, element, titled } from "./dom.js";
import { formatBytes, formatShare } from "./format.js";
import { weightCells } from "./function_table.js";
import { emptyMix, mixBar, mixTotal } from "./paint.js";
import { nameLink, sourceLink } from "./places.js";
import { profile } from "./profile.js";
import { RowList, tableRow } from "./row_list.js";
import { groupWeights, passesFilters, selection } from "./selection.js";
import { cached, navigate } from "./view.js";

/** @typedef {import("./profile.js").Trace} Trace */

export const traceList = new RowList(byId("trace-rows"), 26);
export const abortList = new RowList(byId("abort-rows"), 26);

/** The selection's traces: families by weight, and in each the root before the others. */
export const rankedTraces = cached(
    () => [selection()],
    () => {
        const mixes = new Map(profile.traces.map((trace) => [trace.id, emptyMix()]));
        groupWeights().forEach((weight, group) => {
            const mix = mixes.get(profile.groupTrace[group]);
            if (mix && passesFilters(group)) mix[profile.stackPaint[profile.groupStack[group]]] += weight;
        });
        const families = new Float64Array(profile.traces.length + 1);
        const rows = profile.traces.map((trace) => {
            const mix = mixes.get(trace.id) ?? emptyMix();
            families[trace.family] += mixTotal(mix);
            return { trace, mix, weight: mixTotal(mix), isRoot: trace.trace === trace.root };
        });
        rows.sort(
            (a, b) =>
                families[b.trace.family] - families[a.trace.family] ||
                a.trace.family - b.trace.family ||
                Number(b.isRoot) - Number(a.isRoot) ||
                b.weight - a.weight,
        );
        return { families, rows: rows.filter((row) => row.weight) };
    },
);

/**
 * @param {Trace} trace
 * @param {boolean} withProcess
 */
function traceName(trace, withProcess) {
    const show = () => navigate({ trace: trace.id, tab: "flame", zoom: [] });
    const origin = trace.parent ? ` (${trace.parent}/${trace.exit ?? (trace.kind === "stitch" ? "stitch" : "?")})` : "";
    return element(
        "span",
        "",
        titled(button("link primary", show, `#${trace.trace}`), "Show its samples in the flame graph"),
        element("span", "muted", origin, withProcess ? ` pid ${trace.pid}` : ""),
    );
}

export const renderTraces = cached(
    () => [rankedTraces()],
    () => {
        const { rows, families } = rankedTraces();
        const heaviest = rows.reduce((most, row) => Math.max(most, row.weight), 0);
        const manyProcesses = new Set(profile.traces.map((trace) => trace.pid)).size > 1;
        traceList.show(rows.length, (index) => {
            const { trace, mix, weight } = rows[index];
            const leads = rows[index - 1]?.trace.family !== trace.family;
            const covered = trace.functions.flatMap((row, i) => [i ? ", " : "", nameLink(row.function)]);
            return tableRow(
                leads ? "leading" : "following",
                leads ? formatShare(families[trace.family], selection().total) : "",
                ...weightCells(weight),
                mixBar(mix, heaviest),
                traceName(trace, manyProcesses && leads),
                trace.kind,
                trace.link_type === "root" ? `#${trace.link}` : trace.link_type,
                formatBytes(trace.code_size),
                sourceLink(trace),
                element("span", "", ...covered),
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
            const start = sourceLink(abort);
            start.classList.add("primary");
            const words = abort.reason === "blacklisted" ? "reaches blacklisted code" : abort.reason;
            const reason = `${words}${abort.inferred ? " (inferred)" : ""}`;
            return tableRow(
                "",
                ...weightCells(weight),
                start,
                element("span", "", abort.kind === "loop" ? "loop in " : "", nameLink(abort.function)),
                element("span", abort.blacklisted ? "alarm" : "", abortStatus(abort)),
                titled(element("span", "", reason), reason),
                abort.stop?.line ? sourceLink(abort.stop) : "",
            );
        }),
);
