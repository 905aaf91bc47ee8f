// The shape of the call tree over all samples, apart from any selection. A branch finds its children when they
// are first asked for, so the work follows what has been on the screen.
import { profile } from "./profile.js";
import { frames } from "./selection.js";
import { view } from "./view.js";

/**
 * @typedef {object} Branch
 * @property {number} id Its function; -1 at the root.
 * @property {number} depth
 * @property {number} deepest The depth of the longest of its stacks.
 * @property {number[]} stacks
 * @property {number[]} paints How its frame ran, in each of those.
 * @property {number[]} innermost The stacks whose innermost frame it is.
 * @property {Branch[] | null} children
 */

/** One for each setting of "Lua only" and "Inverted". @type {Branch[]} */
const rootBranches = [];

/**
 * @param {number} id
 * @param {number} depth
 * @returns {Branch}
 */
function emptyBranch(id, depth) {
    return { id, depth, deepest: 0, stacks: [], paints: [], innermost: [], children: null };
}

function makeRootBranch() {
    const root = emptyBranch(-1, 0);
    root.stacks = [...profile.stackNode.keys()];
    root.paints = root.stacks.map(() => profile.nodePaint[0]);
    root.deepest = branchesOf(root).reduce((most, branch) => Math.max(most, branch.deepest), 0);
    return root;
}

export function rootBranch() {
    return (rootBranches[2 * Number(view.luaOnly) + Number(view.inverted)] ??= makeRootBranch());
}

/** @param {Branch} parent */
export function branchesOf(parent) {
    if (parent.children) return parent.children;
    const { start, called, nodes } = frames();
    const { inverted } = view;
    const depth = parent.depth + 1;
    /** @type {Map<number, Branch>} */
    const found = new Map();
    /** @type {Branch | undefined} */
    let branch;
    for (const stack of parent.stacks) {
        const length = start[stack + 1] - start[stack];
        if (depth > length) continue;
        const at = inverted ? start[stack + 1] - depth : start[stack] + depth - 1;
        if (branch?.id !== called[at]) branch = found.get(called[at]);
        if (!branch) found.set(called[at], (branch = emptyBranch(called[at], depth)));
        branch.stacks.push(stack);
        branch.paints.push(profile.nodePaint[nodes[at]]);
        branch.deepest = Math.max(branch.deepest, length);
        if (at === start[stack + 1] - 1) branch.innermost.push(stack);
    }
    return (parent.children = [...found.values()]);
}
