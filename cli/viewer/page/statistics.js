// The selection's weight by function, by caller and callee, and by line. Recursion counts once a stack.
import { PAINTS, emptyMix } from "./paint.js";
import { profile } from "./profile.js";
import { frames, selection } from "./selection.js";
import { cached, view } from "./view.js";

/** @typedef {import("./paint.js").Mix} Mix */

export const functionWeights = cached(
    () => [selection(), frames()],
    () => {
        const { stacks, weights } = selection();
        const { start, called } = frames();
        const count = profile.functions.length;
        const kinds = PAINTS.length;
        const self = new Float64Array(count);
        const total = new Float64Array(count);
        const mixes = new Float64Array(count * kinds);
        const lastSeenIn = new Int32Array(count).fill(-1);
        for (const stack of stacks) {
            const weight = weights[stack];
            const paint = profile.stackPaint[stack];
            self[called[start[stack + 1] - 1]] += weight;
            for (let at = start[stack]; at < start[stack + 1]; at++) {
                const id = called[at];
                if (lastSeenIn[id] === stack) continue;
                lastSeenIn[id] = stack;
                total[id] += weight;
                mixes[id * kinds + paint] += weight;
            }
        }
        const sampled = [...total.keys()].filter((id) => total[id]);
        const mixOf = (/** @type {number} */ id) => mixes.subarray(id * kinds, (id + 1) * kinds);
        return { sampled, self, total, mixOf };
    },
);

/**
 * The functions next to the selected one, the heaviest first, as pairs of id and weight.
 * @param {-1 | 1} direction Callers or callees.
 */
export function neighbours(direction) {
    const { stacks, weights } = selection();
    const { start, called } = frames();
    const { selected } = view;
    const sums = new Float64Array(profile.functions.length);
    const lastSeenIn = new Int32Array(sums.length).fill(-1);
    for (const stack of stacks) {
        const end = start[stack + 1] - Number(direction > 0);
        for (let at = start[stack] + Number(direction < 0); at < end; at++) {
            const id = called[at + direction];
            if (called[at] !== selected || lastSeenIn[id] === stack) continue;
            lastSeenIn[id] = stack;
            sums[id] += weights[stack];
        }
    }
    return [...sums.entries()].filter(([, weight]) => weight).sort((a, b) => b[1] - a[1]);
}

/**
 * The innermost frame of a stack that has a source file, or 0.
 * @param {number} stack
 */
function innermostLua(stack) {
    let node = profile.stackNode[stack];
    while (node && profile.functions[profile.nodeFunction[node]].file < 0) node = profile.nodeParent[node];
    return node;
}

/** For each file, the weight of the stacks whose innermost Lua frame is in it. */
export const fileWeights = cached(
    () => [selection()],
    () => {
        const { stacks, weights } = selection();
        const sums = new Float64Array(profile.files.length);
        for (const stack of stacks) {
            const node = innermostLua(stack);
            if (node) sums[profile.functions[profile.nodeFunction[node]].file] += weights[stack];
        }
        return sums;
    },
);

/**
 * The sampled lines of a file. `own` is where the line was the innermost Lua frame, as in `report --lines`.
 * @param {number} file
 */
export function lineWeights(file) {
    const { stacks, weights } = selection();
    const { nodeParent, nodeFunction, nodeLine, functions } = profile;
    /** @type {Map<number, { own: Mix, total: number, lastSeenIn: number }>} */
    const lines = new Map();
    for (const stack of stacks) {
        const innermost = innermostLua(stack);
        for (let node = innermost; node; node = nodeParent[node]) {
            if (functions[nodeFunction[node]].file !== file) continue;
            const line = lines.get(nodeLine[node]) ?? { own: emptyMix(), total: 0, lastSeenIn: -1 };
            lines.set(nodeLine[node], line);
            if (node === innermost) line.own[profile.stackPaint[stack]] += weights[stack];
            if (line.lastSeenIn !== stack) line.total += weights[stack];
            line.lastSeenIn = stack;
        }
    }
    return lines;
}
