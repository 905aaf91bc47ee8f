// The timeline's columns: for each lane, the weight of each paint in each slice of time.
import { chosenMoments } from "./moments.js";
import { PAINTS, mixTotal } from "./paint.js";
import { profile } from "./profile.js";
import { lanes, matches, passesFilters } from "./selection.js";

/** A column has a place for each paint, and a last one for what the filters or the search leave out. */
const BIN_SIZE = PAINTS.length + 1;

/**
 * @param {number} from
 * @param {number} to
 * @param {number} count Columns in each lane.
 */
export function timelineBins(from, to, count) {
    const { sampleTime, sampleGroup, sampleThread, sampleWeight, groupStack, stackPaint } = profile;
    const { list, ofThread } = lanes();
    const found = matches();
    const chosen = chosenMoments();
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
        const place = chosen && !chosen.holds(i) ? PAINTS.length : placeOfGroup[sampleGroup[i]];
        const base = ofThread[sampleThread[i]] * count * BIN_SIZE + place;
        for (let column = Math.max(Math.floor(begin), 0); column < end && column < count; column++) {
            const overlap = Math.min(end, column + 1) - Math.max(begin, column);
            bins[base + column * BIN_SIZE] += (sampleWeight[i] * overlap) / length;
        }
    }
    // `busy` is the weight of a column all through which a thread ran: Infinity for bytes.
    const busy = 1 / columnsPerWeight;
    return { bins, count, busy, full: Math.min(busy, tallBin(bins)) };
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
