// Places in the source, as links.
import { button, clipped, element, titled } from "./dom.js";
import { labelOf, placeOf, profile } from "./profile.js";
import { cached, navigate } from "./view.js";

const functionOfLabel = cached(
    () => [],
    () => new Map(profile.functions.flatMap((subject, id) => (subject.name ? [[labelOf(subject), id]] : []))),
);

/** For each path, as few of its last parts as tell it from the others: "a/init.lua" beside "b/init.lua". */
const shortPaths = cached(
    () => [],
    () => {
        /** @type {Map<string, string>} */
        const short = new Map();
        let left = [...new Set(profile.files.map(({ path }) => path))];
        for (let parts = 1; left.length; parts++) {
            const ends = left.map((path) => path.split("/").slice(-parts).join("/"));
            /** @type {Map<string, number>} */
            const uses = new Map();
            for (const end of ends) uses.set(end, (uses.get(end) ?? 0) + 1);
            left.forEach((path, i) => (uses.get(ends[i]) === 1 || ends[i] === path) && short.set(path, ends[i]));
            left = left.filter((path) => !short.has(path));
        }
        return short;
    },
);

/** @param {string} path */
function shortPath(path) {
    return shortPaths().get(path) ?? path.slice(path.lastIndexOf("/") + 1);
}

/** @param {import("./profile.js").ProfileFunction} subject */
export function shortPlaceOf(subject) {
    return subject.file < 0 ? "" : `${shortPath(profile.files[subject.file].path)}:${subject.line}`;
}

/** @param {number} id */
export function showFunctionSource(id) {
    const subject = profile.functions[id];
    if (subject && subject.file >= 0) navigate({ tab: "source", file: subject.file, line: subject.line, selected: id });
}

/**
 * Where a function is defined, or its library.
 * @param {number} id
 * @param {Node | string} text
 */
export function definitionLink(id, text = placeOf(profile.functions[id])) {
    const subject = profile.functions[id];
    const made = subject.file < 0 ? element("span", "", text) : button("link", () => showFunctionSource(id), text);
    return titled(made, placeOf(subject));
}

/**
 * A function's name and, if it has one, a link to its place.
 * @param {string} label As `labelOf` gives it.
 */
export function functionLink(label) {
    const id = functionOfLabel().get(label) ?? -1;
    const subject = profile.functions[id];
    if (!subject || subject.file < 0) return [label];
    return [`${subject.name} (`, definitionLink(id, shortPlaceOf(subject)), ")"];
}

/**
 * A function's name alone, which leads to its source.
 * @param {string} label As `labelOf` gives it.
 */
export function nameLink(label) {
    const id = functionOfLabel().get(label);
    return id === undefined ? label.replace(/ \(.*:\d+\)$/, "") : definitionLink(id, profile.functions[id].name);
}

/**
 * A place, which leads to its source if that file was sampled. A path has several texts if the file changed,
 * and the function tells which of them ran.
 * @param {{ file: string, line: number, function?: string }} place
 * @param {Node | string} text
 */
export function sourceLink({ file: path, line, function: label = "" }, text = clipped(`${shortPath(path)}:${line}`)) {
    const subject = profile.functions[functionOfLabel().get(label) ?? -1];
    const file = subject?.file ?? profile.files.findIndex((candidate) => candidate.path === path);
    const show = () => navigate({ tab: "source", file, line });
    return titled(file < 0 ? element("span", "", text) : button("link", show, text), `${path}:${line}`);
}

/**
 * A sentence of the command's, with a link for each "path:line" in it.
 * @param {string} text
 */
export function withLinks(text) {
    const paths = [...shortPaths().keys()].sort((a, b) => b.length - a.length);
    /** @type {(Node | string)[]} */
    const parts = [];
    let done = 0;
    for (const { 0: whole, 1: line, index } of text.matchAll(/:(\d+)/g)) {
        const file = paths.find((path) => path && index - path.length >= done && text.endsWith(path, index));
        if (!file) continue;
        parts.push(text.slice(done, index - file.length), sourceLink({ file, line: Number(line) }, file + whole));
        done = index + whole.length;
    }
    return [...parts, text.slice(done)];
}
