// The timeline's columns: for each lane, the weight of each paint in each slice of time.
import { chosenMoments } from "./moments.js";
import { PAINTS, mixTotal } from "./paint.js";
import { profile } from "./profile.js";
import { holdsCoroutines, lanes, matches, passesFilters } from "./selection.js";
import { cached } from "./view.js";

/** A column has a place for each paint, and a last one for what the filters or the search leave out. */
const LEFT_OUT = PAINTS.length;
const BIN_SIZE = LEFT_OUT + 1;
/** After a longer silence, no coroutine was waiting. */
const LONGEST_BATCH = 2e6;

/**
 * Coroutines wait side by side, and their samples come in batches. For each of those samples, this is the time
 * since the batch before. It is 0 for a thread's.
 */
const batchLengths = cached(
    () => [],
    () => {
        const { sampleTime, sampleThread, threads, span, period, coroutineWeight } = profile;
        const lengths = new Float64Array(coroutineWeight ? sampleTime.length : 0);
        const batches = threads.map(() => ({ time: span[0], length: 0 }));
        for (let i = 0; i < lengths.length; i++) {
            if (!holdsCoroutines(sampleThread[i])) continue;
            const batch = batches[sampleThread[i]];
            if (sampleTime[i] !== batch.time || !batch.length)
                batch.length = Math.min(Math.max(sampleTime[i] - batch.time, period * 1e6), LONGEST_BATCH);
            batch.time = sampleTime[i];
            lengths[i] = batch.length;
        }
        return lengths;
    },
);

/**
 * Adds samples to the columns that they overlap.
 * @param {Float64Array} bins
 * @param {number[]} columns The times at the edges, and the number of columns in each lane.
 * @param {Uint8Array} placeOfGroup
 * @param {number[] | undefined} chosen These samples only, and then they are taken from those left out.
 */
function addSamples(bins, [from, to, count], placeOfGroup, chosen) {
    const { sampleTime, sampleGroup, sampleThread, sampleWeight } = profile;
    const { ofThread } = lanes();
    const batches = batchLengths();
    const scale = count / (to - from);
    const columnsPerWeight = profile.period * 1e6 * scale;
    const total = (chosen ?? sampleTime).length;
    for (let next = 0; next < total; next++) {
        const i = chosen ? chosen[next] : next;
        // A sample stands for the time that led up to it. Spreading it keeps a busy thread's lane level.
        const end = (sampleTime[i] - from) * scale;
        const isBatch = batches.length && batches[i];
        const length = isBatch ? batches[i] * scale : Math.max(sampleWeight[i] * columnsPerWeight, 1e-6);
        const begin = end - length;
        const base = ofThread[sampleThread[i]] * count * BIN_SIZE;
        const place = placeOfGroup[sampleGroup[i]];
        for (let column = Math.max(Math.floor(begin), 0); column < end && column < count; column++) {
            const weight = (sampleWeight[i] * (Math.min(end, column + 1) - Math.max(begin, column))) / length;
            bins[base + column * BIN_SIZE + place] += weight;
            if (chosen) bins[base + column * BIN_SIZE + LEFT_OUT] -= weight;
        }
    }
}

/** @type {number[]} */
let shownColumns = [];

/** With every sample left out. Stepping through frames then costs only their own samples. */
const emptiedBins = cached(
    () => shownColumns,
    () => {
        const bins = new Float64Array(lanes().list.length * shownColumns[2] * BIN_SIZE);
        addSamples(bins, shownColumns, new Uint8Array(profile.groupStack.length).fill(LEFT_OUT), undefined);
        return bins;
    },
);

/**
 * @param {number} from
 * @param {number} to
 * @param {number} count Columns in each lane.
 */
export function timelineBins(from, to, count) {
    const { groupStack, stackPaint } = profile;
    const { list } = lanes();
    const found = matches();
    const chosen = chosenMoments()?.samples;
    const placeOfGroup = new Uint8Array(groupStack.length);
    groupStack.forEach((stack, group) => {
        placeOfGroup[group] = passesFilters(group) && (!found || found.stacks[stack]) ? stackPaint[stack] : LEFT_OUT;
    });
    shownColumns = [from, to, count];
    const bins = chosen ? emptiedBins().slice() : new Float64Array(list.length * count * BIN_SIZE);
    addSamples(bins, shownColumns, placeOfGroup, chosen);

    // `busy` is the weight of a column all through which a thread ran: Infinity for bytes.
    const busy = (to - from) / count / (profile.period * 1e6);
    const ofThreads = Math.min(busy, tallBin(bins));
    const laneBins = (/** @type {number} */ lane) =>
        bins.subarray(lane * count * BIN_SIZE, (lane + 1) * count * BIN_SIZE);
    const full = list.map(({ ofCoroutines }, lane) => (ofCoroutines ? tallBin(laneBins(lane)) : ofThreads));
    return { bins, count, busy, full };
}

/**
 * @param {Float64Array} bins
 * @param {number} index
 */
export function binAt(bins, index) {
    return bins.subarray(index * BIN_SIZE, (index + 1) * BIN_SIZE);
}

/**
 * The weight that fills a lane. A server that is mostly idle still shows, and one spike does not flatten it.
 * @param {Float64Array} bins
 */
function tallBin(bins) {
    const totals = Float64Array.from({ length: bins.length / BIN_SIZE }, (_, index) => mixTotal(binAt(bins, index)));
    const used = totals.filter((total) => total).sort();
    return used[Math.floor(used.length * 0.98)] ?? 1;
}
