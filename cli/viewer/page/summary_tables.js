// The tables that only the command can make: where coroutines wait, and what holds a heap. They are of the whole
// profile, and say so.
import { button, byId, clipped, element, titled } from "./dom.js";
import { formatAmount, formatBytes, formatCount, formatSeconds, formatShare } from "./format.js";
import { nameLink, sourceLink } from "./places.js";
import { labelOf, profile } from "./profile.js";
import { RowList, tableRow } from "./row_list.js";
import { NO_FILTERS, isFiltered, lanes } from "./selection.js";
import { cached, navigate, view } from "./view.js";

export const waitList = new RowList(byId("wait-rows"), 26);
export const holderList = new RowList(byId("holder-rows"), 26);

/** @param {string} id */
function sayScope(id) {
    byId(id).textContent = isFiltered() ? "These figures are of the whole profile, whatever is selected." : "";
}

/**
 * A wait that was seen only once has no length, but a bound.
 * @param {number | null} milliseconds
 * @param {number | null} bound
 */
function waitLength(milliseconds, bound) {
    if (milliseconds) return formatSeconds(milliseconds / 1e3);
    return bound ? element("span", "muted", `< ${formatSeconds(bound / 1e3)}`) : "";
}

/** @param {import("./profile.js").Wait} wait */
function waitRow(wait) {
    const mean = wait.mean_waiting;
    const place = wait.file ? sourceLink(wait) : element("span", "");
    place.classList.add("primary");
    return tableRow(
        "",
        mean >= 100 ? formatCount(Math.round(mean)) : mean.toFixed(mean < 10 ? 2 : 1),
        formatAmount(wait.samples),
        wait.idle ? element("span", "muted", "all along") : waitLength(wait.typical_ms, wait.typical_under_ms),
        wait.idle ? "" : waitLength(wait.longest_ms, wait.longest_under_ms),
        place,
        nameLink(wait.function),
        element("span", "", ...wait.waits_in.flatMap((label, i) => [i ? " > " : "", nameLink(label)])),
    );
}

export const renderWaits = cached(
    () => [isFiltered(), view.noIdle],
    () => {
        const waits = profile.waits.filter((wait) => !(wait.idle && view.noIdle));
        sayScope("wait-scope");
        waitList.show(waits.length, (index) => waitRow(waits[index]));
    },
);

/** @param {string[]} path Labels, root first. */
function showPath(path) {
    const ids = new Map(profile.functions.map((subject, id) => [labelOf(subject), id]));
    const zoom = path.map((label) => ids.get(label) ?? -1);
    navigate({ ...NO_FILTERS, tab: "flame", inverted: false, luaOnly: false, zoom, selected: zoom.at(-1) ?? -1 });
}

/** @param {import("./profile.js").Holder} holder */
function holderRow(holder) {
    const name = clipped(`${holder.name}${holder.is_rest ? " (the rest)" : ""}`);
    const others = [holder.also_held_by, holder.entries_also_held_by && `its entries: ${holder.entries_also_held_by}`];
    const alsoHeld = others.filter((text) => text).join("; ");
    return tableRow(
        "",
        formatShare(holder.bytes, lanes().total),
        formatBytes(holder.bytes),
        formatCount(holder.objects),
        holder.entries ? formatCount(holder.entries) : "",
        titled(
            button("link primary", () => showPath(holder.path), name),
            holder.path.join(" > "),
        ),
        holder.file ? sourceLink({ file: holder.file, line: holder.line ?? 0 }) : "",
        titled(element("span", "", alsoHeld), alsoHeld),
    );
}

export const renderHolders = cached(
    () => [isFiltered()],
    () => {
        const { holders = [] } = profile;
        sayScope("holder-scope");
        holderList.show(holders.length, (index) => holderRow(holders[index]));
    },
);
