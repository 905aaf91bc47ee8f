// The samples that the range and the filters leave, and those that the search finds. Every view starts here.
import { matcher } from "../common/matcher.js";
import { NO_MOMENTS, chosenMoments } from "./moments.js";
import { emptyMix, mixTotal } from "./paint.js";
import { labelOf, profile } from "./profile.js";
import { cached, view } from "./view.js";

const MOST_LANES = 24;

/** @type {Partial<import("./view.js").View>} */
export const NO_FILTERS = {
    range: [],
    shown: [],
    lane: -1,
    paint: -1,
    zone: -1,
    trace: -1,
    noIdle: false,
    ...NO_MOMENTS,
};

export function isFiltered() {
    const { range, lane, paint, zone, trace } = view;
    return range.length > 0 || Math.max(lane, paint, zone, trace) >= 0 || view.noIdle || !!chosenMoments();
}

/** @param {number} thread */
export function holdsCoroutines(thread) {
    return profile.coroutineWeight > 0 && !profile.threads[thread].tid;
}

/** The timeline's rows: the threads, busiest first, and one row for all the rest. */
export const lanes = cached(
    () => [],
    () => {
        const { threads, sampleThread, sampleWeight } = profile;
        const weights = new Float64Array(threads.length);
        for (let i = 0; i < sampleThread.length; i++) weights[sampleThread[i]] += sampleWeight[i];
        const busy = [...threads.keys()].filter((thread) => weights[thread]).sort((a, b) => weights[b] - weights[a]);
        const own = busy.slice(0, busy.length > MOST_LANES ? MOST_LANES - 1 : MOST_LANES);

        const ofThread = new Uint8Array(threads.length).fill(own.length);
        own.forEach((thread, lane) => (ofThread[thread] = lane));
        const list = own.map((thread) => {
            const { name, tid } = threads[thread];
            return { name, detail: `${tid || ""}`, ofCoroutines: holdsCoroutines(thread) };
        });
        if (own.length < busy.length)
            list.push({ name: `${busy.length - own.length} more threads`, detail: "", ofCoroutines: false });
        return {
            list,
            ofThread,
            threadCount: busy.filter((thread) => !holdsCoroutines(thread)).length,
            total: mixTotal(weights),
        };
    },
);

/**
 * The frames of stack `s` are those from `start[s]` to before `start[s + 1]`, root first.
 * @param {boolean} luaOnly
 */
function flattenStacks(luaOnly) {
    const { stackNode, nodeParent, nodeFunction, functions, noLua } = profile;
    const depth = new Uint16Array(nodeParent.length);
    for (let node = 1; node < depth.length; node++) {
        // As in cli/profile/paths.c: Lua's C functions stay, unless it was the host that called them.
        const { native, calledFromLua } = functions[nodeFunction[node]];
        const above = depth[nodeParent[node]];
        depth[node] = luaOnly && native && !(calledFromLua && above) ? above : above + 1;
    }

    const start = new Uint32Array(stackNode.length + 1);
    stackNode.forEach((node, stack) => (start[stack + 1] = start[stack] + Math.max(depth[node], 1)));
    const called = new Uint32Array(start[stackNode.length]).fill(noLua);
    const nodes = new Uint32Array(called.length);
    stackNode.forEach((leaf, stack) => {
        for (let node = leaf, at = start[stack + 1]; node; node = nodeParent[node]) {
            if (depth[node] === depth[nodeParent[node]]) continue;
            called[--at] = nodeFunction[node];
            nodes[at] = node;
        }
    });
    return { start, called, nodes };
}

/** @type {ReturnType<typeof flattenStacks>[]} */
const flattened = [];

export function frames(luaOnly = view.luaOnly) {
    return (flattened[Number(luaOnly)] ??= flattenStacks(luaOnly));
}

export const groupWeights = cached(
    () => [view.range[0], view.range[1], view.lane, chosenMoments()],
    () => {
        const { sampleTime, sampleGroup, sampleThread, sampleWeight } = profile;
        const [from = -Infinity, to = Infinity] = view.range;
        const { lane } = view;
        const { ofThread } = lanes();
        const weights = new Float64Array(profile.groupStack.length);
        const chosen = chosenMoments()?.samples;
        for (let next = 0; next < (chosen ?? sampleTime).length; next++) {
            const i = chosen ? chosen[next] : next;
            if (sampleTime[i] < from || sampleTime[i] >= to) continue;
            if (lane < 0 || ofThread[sampleThread[i]] === lane) weights[sampleGroup[i]] += sampleWeight[i];
        }
        return weights;
    },
);

/**
 * A zone has the samples of the zones inside it, too.
 * @param {number} group
 */
function passesAllButPaint(group) {
    if (view.trace >= 0 && profile.groupTrace[group] !== view.trace) return false;
    if (view.noIdle && profile.groupIdle[group]) return false;
    if (view.zone < 0) return true;
    let zone = profile.groupZone[group];
    while (view.zone && zone > view.zone) zone = profile.zones[zone].parent;
    return zone === view.zone;
}

/** @param {number} group */
export function passesFilters(group) {
    return passesAllButPaint(group) && (view.paint < 0 || profile.stackPaint[profile.groupStack[group]] === view.paint);
}

/** The stacks and their weights. `mix` leaves the choice of a paint aside, so that the legend can offer the others. */
export const selection = cached(
    () => [groupWeights(), view.paint, view.zone, view.trace, view.noIdle],
    () => {
        const { groupStack, stackPaint } = profile;
        const ofGroup = groupWeights();
        const weights = new Float64Array(stackPaint.length);
        for (let group = 0; group < ofGroup.length; group++)
            if (ofGroup[group] && passesAllButPaint(group)) weights[groupStack[group]] += ofGroup[group];

        const mix = emptyMix();
        const stacks = [];
        for (let stack = 0; stack < weights.length; stack++) {
            mix[stackPaint[stack]] += weights[stack];
            if (view.paint >= 0 && stackPaint[stack] !== view.paint) weights[stack] = 0;
            if (weights[stack]) stacks.push(stack);
        }
        return { stacks, weights, mix, total: view.paint < 0 ? mixTotal(mix) : (mix[view.paint] ?? 0) };
    },
);

/** Flags for the functions that the search finds and the stacks that hold one; null without a search. */
export const matches = cached(
    () => [view.search, frames()],
    () => {
        if (!view.search) return null;
        const labels = profile.functions.map(labelOf);
        const found = matcher(view.search, labels);
        const functions = Uint8Array.from(labels, (label) => Number(found(label)));
        const { start, called } = frames();
        const stacks = new Uint8Array(profile.stackNode.length);
        for (let stack = 0; stack < stacks.length; stack++)
            for (let at = start[stack]; at < start[stack + 1] && !stacks[stack]; at++)
                stacks[stack] = functions[called[at]];
        return { functions, stacks };
    },
);

export function matchedWeight() {
    const { stacks, weights } = selection();
    const found = matches();
    return found ? stacks.reduce((sum, stack) => sum + found.stacks[stack] * weights[stack], 0) : 0;
}
