// Source files, with the weight of each line.
import { button, byId, clipped, element, titled } from "./dom.js";
import { formatShare } from "./format.js";
import { weightCells } from "./function_table.js";
import { highlightLua } from "./lua_syntax.js";
import { mixBar, mixTotal } from "./paint.js";
import { profile } from "./profile.js";
import { RowList, tableRow } from "./row_list.js";
import { selection } from "./selection.js";
import { fileWeights, lineWeights } from "./statistics.js";
import { adjust, cached, navigate, stepCount, view } from "./view.js";

const fileList = new RowList(byId("file-rows"), 40);
const lineList = new RowList(byId("line-rows"), 20);

const rankedFiles = cached(
    () => [fileWeights()],
    () => [...profile.files.keys()].sort((a, b) => fileWeights()[b] - fileWeights()[a]),
);

function shownFile() {
    return view.file >= 0 ? view.file : rankedFiles()[0];
}

const shownText = cached(
    () => [shownFile()],
    () => highlightLua(profile.files[shownFile()].lines.join("\n")),
);

/** @param {number} file */
function fileRow(file) {
    const { path } = profile.files[file];
    const cut = path.lastIndexOf("/") + 1;
    const row = button(
        file === shownFile() ? "file chosen" : "file",
        () => navigate({ file, line: 0 }),
        element("b", "", formatShare(fileWeights()[file], selection().total)),
        clipped(path.slice(cut)),
        element("span", "tail muted", element("bdi", "", path.slice(0, cut))),
    );
    return titled(row, path);
}

/** @param {number} file */
function renderLines(file) {
    const { path, problem } = profile.files[file];
    const lines = lineWeights(file);
    const code = shownText();
    // Line 0 holds the frames whose line is not known.
    const sampled = [...lines.keys()].sort((a, b) => a - b);
    const numbers = problem ? sampled : [...(lines.has(0) ? [0] : []), ...code.map((_, i) => i + 1)];
    const own = (/** @type {number} */ number) => mixTotal(lines.get(number)?.own ?? new Float64Array());
    const hottest = sampled.reduce((best, number) => (own(number) > own(best) ? number : best), sampled[0]);

    byId("lines").style.setProperty("--digits", `${Math.max(`${numbers.at(-1)}`.length, 4)}`);
    byId("source-path").textContent = path;
    byId("source-problem").textContent = problem ?? "";
    lineList.show(numbers.length, (index) => {
        const number = numbers[index];
        const line = lines.get(number);
        const tokens = number ? (code[number - 1] ?? []) : [{ kind: "comment", text: "(line not known)" }];
        return tableRow(
            `${line ? "sampled" : ""} ${number && number === view.line ? "chosen" : ""}`,
            ...weightCells(own(number)),
            weightCells(line?.total ?? 0)[0],
            line && own(number) ? mixBar(line.own, own(hottest)) : "",
            number ? `${number}` : "",
            element("code", "", ...tokens.map((token) => element("span", token.kind, token.text))),
        );
    });
    lineList.reveal(numbers.findIndex((number) => number >= (view.line || hottest)));
}

export const renderSource = cached(
    () => [selection(), view.file, view.line, stepCount],
    () => {
        if (!profile.files.length) return;
        fileList.show(profile.files.length, (index) => fileRow(rankedFiles()[index]));
        fileList.reveal(rankedFiles().indexOf(shownFile()));
        renderLines(shownFile());
    },
);

/**
 * Left and right go from the lines to the files and back.
 * @param {string} key
 * @returns {boolean} Whether the key means something here.
 */
export function sourceKey(key) {
    const place = rankedFiles().indexOf(shownFile());
    const next = fileList.focused() < 0 ? -1 : fileList.rowToward(key, fileList.focused());
    if (key === "ArrowLeft") fileList.focusRow(place);
    else if (key === "ArrowRight" && lineList.focused() < 0) lineList.focusRow(Math.max(lineList.cursor, 0));
    else if (next < 0) return lineList.key(key);
    else {
        fileList.focusRow(next);
        adjust({ file: rankedFiles()[next], line: 0 });
    }
    return true;
}
