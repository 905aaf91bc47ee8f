// The flame graph's boxes: the branches of the call tree with the selection's weights.
import { branchesOf, rootBranch } from "./branches.js";
import { emptyMix } from "./paint.js";
import { profile } from "./profile.js";
import { frames, selection } from "./selection.js";
import { cached, view } from "./view.js";

/**
 * @typedef {object} Box
 * @property {import("./branches.js").Branch} branch
 * @property {Box | null} parent
 * @property {number} id Its function; -1 at the root.
 * @property {number} depth
 * @property {number} offset The weight to its left.
 * @property {number} weight
 * @property {Box[] | null} children
 * @property {BoxPaints | null} paints
 *
 * @typedef {object} BoxPaints
 * @property {import("./paint.js").Mix} frame How the frame ran: a Lua function may be part compiled.
 * @property {import("./paint.js").Mix} self What ran in the samples whose innermost frame this is.
 */

/**
 * @param {Box["branch"]} branch
 * @param {Box | null} parent
 * @param {Float64Array} weights
 * @returns {Box}
 */
function makeBox(branch, parent, weights) {
    const { id, depth, stacks } = branch;
    let weight = 0;
    for (let i = 0; i < stacks.length; i++) weight += weights[stacks[i]];
    return { branch, parent, id, depth, offset: 0, weight, children: null, paints: null };
}

export const rootBox = cached(
    () => [selection(), rootBranch()],
    () => makeBox(rootBranch(), null, selection().weights),
);

/**
 * The heaviest first.
 * @param {Box} parent
 */
export function childrenOf(parent) {
    if (parent.children) return parent.children;
    const { weights } = selection();
    parent.children = branchesOf(parent.branch)
        .map((branch) => makeBox(branch, parent, weights))
        .filter((box) => box.weight)
        .sort((a, b) => b.weight - a.weight || a.id - b.id);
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
    const { weights } = selection();
    const { stacks, paints, innermost } = box.branch;
    const [frame, self] = [emptyMix(), emptyMix()];
    for (let i = 0; i < stacks.length; i++) frame[paints[i]] += weights[stacks[i]];
    for (const stack of innermost) self[profile.stackPaint[stack]] += weights[stack];
    return (box.paints = { frame, self });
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
export function widestPathTo(id, inverted = view.inverted) {
    const { stacks, weights } = selection();
    const { start, called } = frames();
    /** @type {Map<string, number>} */
    const widths = new Map();
    for (const stack of stacks) {
        const path = called.slice(start[stack], start[stack + 1]);
        const at = (inverted ? path.reverse() : path).indexOf(id);
        if (at < 0) continue;
        const key = path.subarray(0, at + 1).join();
        widths.set(key, (widths.get(key) ?? 0) + weights[stack]);
    }
    const [widest] = [...widths].sort((a, b) => b[1] - a[1]);
    return widest ? widest[0].split(",").map(Number) : [];
}

/**
 * The path to the same place as a box's, once "Lua only" is switched. It follows the box's heaviest stack.
 * @param {Box} box
 */
export function pathWithOtherFrames(box) {
    if (!box.parent) return [];
    const { weights } = selection();
    const stack = box.branch.stacks.reduce((best, other) => (weights[other] > weights[best] ? other : best));
    const now = frames();
    const node = now.nodes[view.inverted ? now.start[stack + 1] - box.depth : now.start[stack] + box.depth - 1];
    const { start, called, nodes } = frames(!view.luaOnly);
    const path = [];
    // A caller's node has a lower number than its callee's.
    for (let at = start[stack]; at < start[stack + 1]; at++)
        if (view.inverted ? nodes[at] >= node : nodes[at] <= node) path.push(called[at]);
    return view.inverted ? path.reverse() : path;
}
