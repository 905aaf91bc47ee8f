// Source files, with the weight of each line.
import { button, byId, element, titled } from "./dom.js";
import { formatShare } from "./format.js";
import { weightCells } from "./function_table.js";
import { highlightLua } from "./lua_syntax.js";
import { mixBar, mixTotal } from "./paint.js";
import { labelOf, profile } from "./profile.js";
import { RowList, tableRow } from "./row_list.js";
import { selection } from "./selection.js";
import { fileWeights, lineWeights } from "./statistics.js";
import { cached, navigate, view } from "./view.js";

const fileList = new RowList(byId("file-rows"), 40);
const lineList = new RowList(byId("line-rows"), 20);

/** @param {number} id */
export function showFunctionSource(id) {
    const subject = profile.functions[id];
    if (subject && subject.file >= 0) navigate({ tab: "source", file: subject.file, line: subject.line, selected: id });
}

/** A path has several texts if the file changed, and the function tells which of them ran. */
const fileOfFunction = cached(
    () => [],
    () => new Map(profile.functions.map((subject) => [labelOf(subject), subject.file])),
);

/**
 * A place, which leads to its source if that file was sampled.
 * @param {import("./profile.js").Place} place
 */
export function sourceLink({ file: path, line, function: label }) {
    const file = fileOfFunction().get(label) ?? profile.files.findIndex((candidate) => candidate.path === path);
    const text = `${path.slice(path.lastIndexOf("/") + 1)}:${line}`;
    const show = () => navigate({ tab: "source", file, line });
    return titled(file < 0 ? element("span", "", text) : button("link", show, text), `${path}:${line}`);
}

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
        element("span", "", path.slice(cut)),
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
    () => [selection(), view.file, view.line],
    () => {
        if (!profile.files.length) return;
        fileList.show(profile.files.length, (index) => fileRow(rankedFiles()[index]));
        fileList.reveal(rankedFiles().indexOf(shownFile()));
        renderLines(shownFile());
    },
);
