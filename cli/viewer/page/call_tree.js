// The tree behind the flame graph. A box finds its children when they are first asked for, so the cost of a
// new selection follows what is on the screen.
import { emptyMix } from "./paint.js";
import { profile } from "./profile.js";
import { frames, selection } from "./selection.js";
import { cached, view } from "./view.js";

/**
 * @typedef {object} Box
 * @property {Box | null} parent
 * @property {number} id Its function; -1 at the root.
 * @property {number} depth
 * @property {number} offset The weight to its left.
 * @property {number} weight
 * @property {number[]} stacks
 * @property {Box[]} [children]
 * @property {BoxPaints} [paints]
 *
 * @typedef {object} BoxPaints
 * @property {import("./paint.js").Mix} frame How the frame ran: a Lua function may be part compiled.
 * @property {import("./paint.js").Mix} self What ran in the samples whose innermost frame this is.
 */

export const rootBox = cached(
    () => [selection(), frames(), view.inverted],
    /** @returns {Box} */
    () => ({ parent: null, id: -1, depth: 0, offset: 0, weight: selection().total, stacks: selection().stacks }),
);

/**
 * Where in `frames()` a stack has its frame for a row of the graph, or -1 if it ends before.
 * @param {Uint32Array} start
 * @param {number} stack
 * @param {number} depth
 */
function frameAt(start, stack, depth) {
    if (depth > start[stack + 1] - start[stack]) return -1;
    return view.inverted ? start[stack + 1] - depth : start[stack] + depth - 1;
}

/**
 * The heaviest first.
 * @param {Box} parent
 */
export function childrenOf(parent) {
    if (parent.children) return parent.children;
    const { start, called } = frames();
    const { weights } = selection();
    const depth = parent.depth + 1;
    /** @type {Map<number, Box>} */
    const found = new Map();
    /** @type {Box | undefined} */
    let child;
    for (const stack of parent.stacks) {
        const at = frameAt(start, stack, depth);
        if (at < 0) continue;
        if (child?.id !== called[at]) child = found.get(called[at]);
        if (!child)
            found.set(called[at], (child = { parent, id: called[at], depth, offset: 0, weight: 0, stacks: [] }));
        child.weight += weights[stack];
        child.stacks.push(stack);
    }
    parent.children = [...found.values()].sort((a, b) => b.weight - a.weight || a.id - b.id);
    let { offset } = parent;
    for (const box of parent.children) {
        box.offset = offset;
        offset += box.weight;
    }
    return parent.children;
}

/** @param {Box} box */
export function boxPaints(box) {
    if (box.paints) return box.paints;
    const { start, paints } = frames();
    const { weights } = selection();
    box.paints = { frame: emptyMix(), self: emptyMix() };
    for (const stack of box.stacks) {
        const at = frameAt(start, stack, box.depth);
        box.paints.frame[box.depth ? paints[at] : profile.nodePaint[0]] += weights[stack];
        if (box.depth && at === start[stack + 1] - 1) box.paints.self[profile.stackPaint[stack]] += weights[stack];
    }
    return box.paints;
}

/**
 * The depth of the deepest box under this one.
 * @param {Box} box
 */
export function deepestUnder(box) {
    const { start } = frames();
    return box.stacks.reduce((most, stack) => Math.max(most, start[stack + 1] - start[stack]), 0);
}

/**
 * The functions that lead from the root to a box.
 * @param {Box} box
 */
export function pathOf(box) {
    const path = [];
    for (let at = box; at.parent; at = at.parent) path.push(at.id);
    return path.reverse();
}

/**
 * Follows a path as far as the selection has it.
 * @param {number[]} path
 */
export function boxAtPath(path) {
    let box = rootBox();
    for (const id of path) {
        const child = childrenOf(box).find((candidate) => candidate.id === id);
        if (!child) break;
        box = child;
    }
    return box;
}

/**
 * The path to the widest box of a function, among those that are not inside another of its boxes.
 * @param {number} id
 */
export function widestPathTo(id) {
    const { stacks, weights } = selection();
    const { start, called } = frames();
    /** @type {Map<string, number>} */
    const widths = new Map();
    for (const stack of stacks) {
        const path = called.slice(start[stack], start[stack + 1]);
        const at = (view.inverted ? path.reverse() : path).indexOf(id);
        if (at < 0) continue;
        const key = path.subarray(0, at + 1).join();
        widths.set(key, (widths.get(key) ?? 0) + weights[stack]);
    }
    const [widest] = [...widths].sort((a, b) => b[1] - a[1]);
    return widest ? widest[0].split(",").map(Number) : [];
}
