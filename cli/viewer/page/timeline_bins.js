// The timeline's columns: for each lane, the weight of each paint in each slice of time.
import { PAINTS } from "./paint.js";
import { profile } from "./profile.js";
import { lanes, matches, passesFilters } from "./selection.js";

/** A column has a place for each paint, and a last one for what the filters or the search leave out. */
export const BIN_SIZE = PAINTS.length + 1;

/**
 * @param {number} from
 * @param {number} to
 * @param {number} count Columns in each lane.
 */
export function timelineBins(from, to, count) {
    const { sampleTime, sampleGroup, sampleThread, sampleWeight, groupStack, stackPaint } = profile;
    const { list, ofThread } = lanes();
    const found = matches();
    const placeOfGroup = groupStack.map((stack, group) =>
        passesFilters(group) && (!found || found.stacks[stack]) ? stackPaint[stack] : PAINTS.length,
    );
    const bins = new Float64Array(list.length * count * BIN_SIZE);
    const scale = count / (to - from);
    const columnsPerWeight = profile.period * 1e6 * scale;

    for (let i = 0; i < sampleTime.length; i++) {
        // A sample stands for the time that led up to it. Spreading it keeps a busy thread's lane level.
        const end = (sampleTime[i] - from) * scale;
        const length = Math.max(sampleWeight[i] * columnsPerWeight, 1e-6);
        const begin = end - length;
        const base = ofThread[sampleThread[i]] * count * BIN_SIZE + placeOfGroup[sampleGroup[i]];
        for (let column = Math.max(Math.floor(begin), 0); column < end && column < count; column++) {
            const overlap = Math.min(end, column + 1) - Math.max(begin, column);
            bins[base + column * BIN_SIZE] += (sampleWeight[i] * overlap) / length;
        }
    }
    return { bins, count, full: profile.period ? 1 / columnsPerWeight : tallestBin(bins) };
}

/**
 * @param {Float64Array} bins
 * @param {number} index
 */
export function binAt(bins, index) {
    return bins.subarray(index * BIN_SIZE, (index + 1) * BIN_SIZE);
}

/** @param {Float64Array} bins */
function tallestBin(bins) {
    let tallest = 0;
    for (let index = 0; index < bins.length / BIN_SIZE; index++)
        tallest = Math.max(
            tallest,
            binAt(bins, index).reduce((sum, weight) => sum + weight),
        );
    return tallest;
}
