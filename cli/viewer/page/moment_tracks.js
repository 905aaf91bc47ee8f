// The timeline's tracks of stalls and zones: a bar for each, as wide and as tall as it was long.
import { button, byId, element, prepareCanvas, replaceKeepingFocus, themed, titled } from "./dom.js";
import { formatCount, formatMicroseconds, formatTime } from "./format.js";
import { isOnChosenLane, toggleSlowOnes } from "./moment_choice.js";
import { causeOf, chosenMoments, currentTrack, momentName, shownTracks } from "./moments.js";
import { profile } from "./profile.js";
import { cached, view } from "./view.js";

/** @typedef {import("./moments.js").Track} Track */

/** A pointer this near to a narrow bar is on it. */
const REACH = 3;

const canvas = /** @type {HTMLCanvasElement} */ (byId("moments"));

/** @param {Track} track */
function heightOf(track) {
    return track.zone ? 46 : 26;
}

export function momentTracksHeight() {
    return shownTracks().reduce((sum, track) => sum + heightOf(track), 0);
}

/** For each track and pixel, the longest moment there, or -1. @type {Int32Array[]} */
let columns = [];

/**
 * @param {Track} track
 * @param {number[]} span
 * @param {number} width
 */
function longestByPixel(track, [from, to], width) {
    const { momentStart, momentLength } = profile;
    const longest = new Int32Array(width).fill(-1);
    const scale = width / (to - from);
    for (let i = 0; i < track.moments.length; i++) {
        const moment = track.moments[i];
        const left = (momentStart[moment] - from) * scale;
        const right = Math.min(left + momentLength[moment] * scale, width - 1);
        if (right < 0 || left >= width || !isOnChosenLane(moment)) continue;
        for (let x = Math.max(Math.floor(left), 0); x <= right; x++)
            if (longest[x] < 0 || momentLength[moment] > momentLength[longest[x]]) longest[x] = moment;
    }
    return longest;
}

/**
 * The length of a full bar. One long frame at start-up must not flatten the others, so it may be cut off.
 * @param {Track} track
 * @param {Int32Array} longest
 */
function ceilingOf(track, longest) {
    const lengths = Float64Array.from(new Set(longest), (moment) => profile.momentLength[moment] ?? 0).sort();
    const slow = lengths.filter((length) => length && length >= (track.threshold ?? 0));
    const most = slow.length ? 2 * slow[Math.floor((slow.length - 1) / 2)] : Infinity;
    return Math.max(Math.min(lengths[lengths.length - 1], most), 1);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Track} track
 * @param {Int32Array} longest
 * @param {number} bottom
 */
function drawTrack(context, track, longest, bottom) {
    const chosen = chosenMoments();
    const [usual, slow, accent] = ["host", "slow", "accent"].map(themed);
    const ceiling = ceilingOf(track, longest);
    const barHeight = (/** @type {number} */ length) => Math.min(length / ceiling, 1) * (heightOf(track) - 5);
    for (let x = 0, end = 0; x < longest.length; x = end) {
        const moment = longest[x];
        while (longest[end] === moment) end++;
        if (moment < 0) continue;
        const length = profile.momentLength[moment];
        const isSlow = length >= (track.threshold ?? Infinity);
        const height = Math.max(barHeight(length), 2);
        context.fillStyle = chosen?.flags[moment] ? accent : isSlow ? slow : usual;
        context.fillRect(x, bottom - 1 - height, end - x > 3 ? end - x - 1 : end - x, height);
    }
    context.fillStyle = themed("line");
    context.fillRect(0, bottom - 1, longest.length, 1);

    const { median_ms: median, p99_ms: high } = profile.zones[track.zone];
    context.fillStyle = themed("muted");
    for (const milliseconds of [median, high])
        if (track.zone && milliseconds && 1e3 * milliseconds <= ceiling)
            for (let x = 0; x < longest.length; x += 6)
                context.fillRect(x, Math.round(bottom - 1.5 - barHeight(1e3 * milliseconds)), 2, 1);
}

/** @param {Track} track */
function trackName(track) {
    const { median_ms: median, p99_ms: high, max_ms: most } = profile.zones[track.zone];
    const [usual, rare, worst] = [median, high, most].map((length) => formatMicroseconds(1e3 * (length ?? 0)));
    const count = element("span", "muted", `${track.zone ? "all " : ""}${formatCount(track.moments.length)}`);
    const made = button("track", () => toggleSlowOnes(track), element("b", "", track.name), count);
    if (track.zone)
        made.append(
            element("span", "muted", `median ${usual}`),
            element("span", "muted", `99th ${rare}, max ${worst}`),
        );
    made.style.height = `${heightOf(track)}px`;
    made.ariaPressed = `${view.slower >= 0 && track === currentTrack()}`;
    return titled(made, `${track.name}: these figures are of the whole recording. Click to keep only the slow ones.`);
}

/** @type {number[]} */
let drawnSpan = [];
let drawnWidth = 0;

const findColumns = cached(
    () => [shownTracks(), ...drawnSpan, drawnWidth, view.lane],
    () => shownTracks().map((track) => longestByPixel(track, drawnSpan, drawnWidth)),
);

const drawTracks = cached(
    () => [columns, chosenMoments(), themed("accent"), devicePixelRatio],
    () => {
        replaceKeepingFocus(byId("track-names"), shownTracks().map(trackName));
        const context = prepareCanvas(canvas, drawnWidth, momentTracksHeight());
        let bottom = 0;
        shownTracks().forEach((track, i) => drawTrack(context, track, columns[i], (bottom += heightOf(track))));
    },
);

/**
 * @param {number[]} span The times at the two edges.
 * @param {number} width
 */
export function renderMomentTracks(span, width) {
    [drawnSpan, drawnWidth] = [span, width];
    columns = findColumns();
    drawTracks();
}

/**
 * The moment under the pointer, or -1.
 * @param {MouseEvent} pointer
 */
export function momentUnder(pointer) {
    const { left, top } = canvas.getBoundingClientRect();
    const x = Math.floor(pointer.clientX - left);
    let below = pointer.clientY - top;
    const longest = columns[shownTracks().findIndex((track) => (below -= heightOf(track)) < 0)];
    if (!longest) return -1;
    if (longest[x] >= 0 && (longest[x] === longest[x - REACH] || longest[x] === longest[x + REACH])) return longest[x];
    const length = (/** @type {number} */ moment) => profile.momentLength[moment] ?? -1;
    return longest
        .subarray(Math.max(x - REACH, 0), x + REACH + 1)
        .reduce((best, moment) => (length(moment) > length(best) ? moment : best), -1);
}

/** @param {number} moment */
export function momentInWords(moment) {
    const [length, start] = [profile.momentLength[moment], profile.momentStart[moment]];
    return `${momentName(moment)} of ${formatMicroseconds(length)} at ${formatTime(start)}`;
}

/** @param {number} moment */
export function describeBar(moment) {
    return [element("div", "name", momentInWords(moment)), element("div", "place", causeOf(moment)?.cause ?? "")];
}
