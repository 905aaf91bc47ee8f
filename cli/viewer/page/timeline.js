// What each thread was doing over time. Dragging selects a range for every view.
import { button, byId, element, hideTooltip, prepareCanvas, showTooltip, themed, titled } from "./dom.js";
import { formatBytes, formatSeconds, formatShare } from "./format.js";
import { chooseMoment } from "./moment_choice.js";
import { describeBar, momentTracksHeight, momentUnder, renderMomentTracks } from "./moment_tracks.js";
import { NO_MOMENTS, chosenMoments, momentSpan } from "./moments.js";
import { PAINTS, mixList, mixTotal, paintColours } from "./paint.js";
import { profile } from "./profile.js";
import { lanes, matches } from "./selection.js";
import { binAt, timelineBins } from "./timeline_bins.js";
import { adjust, cached, endAdjusting, navigate, requestRender, view } from "./view.js";

const RULER_HEIGHT = 20;
const COLUMN_WIDTH = 3;
const SHORTEST_DRAG = 3;
const GRIP_WIDTH = 5;

const tracks = byId("tracks");

/** The times at the timeline's two edges. */
function shownSpan() {
    return view.shown.length ? view.shown : profile.span;
}

/** @param {number} time */
function timeToX(time) {
    const [from, to] = shownSpan();
    return ((time - from) / (to - from)) * tracks.clientWidth;
}

/** @param {MouseEvent} pointer */
function pointerTime(pointer) {
    const [from, to] = shownSpan();
    const part = (pointer.clientX - tracks.getBoundingClientRect().left) / tracks.clientWidth;
    return Math.round(from + Math.min(Math.max(part, 0), 1) * (to - from));
}

function laneHeight() {
    const count = lanes().list.length;
    return count === 1 ? 44 : count <= 3 ? 30 : 22;
}

const shownBins = cached(
    () => [
        ...shownSpan(),
        tracks.clientWidth,
        view.paint,
        view.zone,
        view.trace,
        view.noIdle,
        matches(),
        chosenMoments(),
    ],
    () => timelineBins(shownSpan()[0], shownSpan()[1], Math.ceil(tracks.clientWidth / COLUMN_WIDTH)),
);

function drawRuler() {
    const context = prepareCanvas(/** @type {HTMLCanvasElement} */ (byId("ruler")), tracks.clientWidth, RULER_HEIGHT);
    const [from, to] = shownSpan();
    const least = ((to - from) * 90) / tracks.clientWidth;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const decimals = Math.max(6 - Math.floor(Math.log10(step)), 0);
    context.font = `11px ${themed("sans")}`;
    for (let time = Math.ceil(from / step) * step; time < to; time += step) {
        const x = Math.round(timeToX(time));
        const text = `${(time / 1e6).toFixed(decimals)} s`;
        context.fillStyle = themed("line");
        context.fillRect(x, 4, 1, RULER_HEIGHT);
        context.fillStyle = themed("muted");
        if (x + 4 + context.measureText(text).width < tracks.clientWidth) context.fillText(text, x + 4, 11);
    }
}

const drawLanes = cached(
    () => [shownBins(), themed("compiled"), view.lane, devicePixelRatio],
    () => {
        const { bins, count, full } = shownBins();
        const height = laneHeight();
        const canvas = /** @type {HTMLCanvasElement} */ (byId("lanes"));
        const context = prepareCanvas(canvas, tracks.clientWidth, lanes().list.length * height);
        const colours = [...paintColours(), themed("line")];
        const edge = (/** @type {number} */ column) => Math.round((column * tracks.clientWidth) / count);
        lanes().list.forEach((_, lane) => {
            context.globalAlpha = view.lane < 0 || view.lane === lane ? 1 : 0.25;
            context.fillStyle = themed("line");
            context.fillRect(0, (lane + 1) * height - 1, tracks.clientWidth, 1);
            for (let column = 0; column < count; column++) {
                const bin = binAt(bins, lane * count + column);
                const scale = (height - 3) / Math.max(full[lane], mixTotal(bin));
                let y = (lane + 1) * height - 1;
                bin.forEach((weight, paint) => {
                    if (!weight) return;
                    context.fillStyle = colours[paint];
                    context.fillRect(
                        edge(column),
                        (y -= weight * scale),
                        edge(column + 1) - edge(column),
                        weight * scale,
                    );
                });
            }
        });
        drawRuler();
    },
);

export function renderTimeline() {
    if (!tracks.clientWidth) return;
    [...byId("lane-names").children].forEach((name, lane) => (name.ariaPressed = `${lane === view.lane}`));
    drawLanes();
    renderMomentTracks(shownSpan(), tracks.clientWidth);
    const marker = byId("range-marker");
    marker.hidden = !view.range.length;
    if (view.range.length) {
        marker.style.left = `${timeToX(view.range[0])}px`;
        marker.style.width = `${timeToX(view.range[1]) - timeToX(view.range[0])}px`;
    }
    const zoom = byId("timeline-zoom");
    zoom.hidden = !zoomsIn() && !view.shown.length;
    zoom.textContent = !zoomsIn() ? "Show all" : view.range.length ? "Zoom to range" : "Zoom to it";
    byId("timeline-hint").hidden = !zoom.hidden;
}

/** The range; or the chosen moment, with some of its neighbours. */
function zoomTarget() {
    if (view.range.length || view.moment < 0) return view.range;
    const [from, to] = momentSpan(view.moment);
    return [Math.max(from - 2 * (to - from), profile.span[0]), to + 2 * (to - from)];
}

function zoomsIn() {
    return zoomTarget().length > 0 && zoomTarget().join() !== view.shown.join();
}

export function zoomTimeline() {
    navigate(zoomsIn() ? { shown: zoomTarget() } : { shown: [], range: [] });
}

/**
 * Changes the range's length about its middle. With no range, starts from all that is shown.
 * @param {number} factor
 */
export function scaleRange(factor) {
    const [least, most] = shownSpan();
    const [from, to] = view.range.length ? view.range : shownSpan();
    const [middle, half] = [Math.round((from + to) / 2), Math.ceil(((to - from) * factor) / 2)];
    adjust({ range: [Math.max(middle - half, least), Math.min(middle + half, most)] });
}

/**
 * Moves the range by its own length. With no range, starts with the first or the last tenth.
 * @param {-1 | 1} direction
 */
export function stepRange(direction) {
    const [from, to] = shownSpan();
    const length = view.range.length ? view.range[1] - view.range[0] : Math.ceil((to - from) / 10);
    const wanted = view.range.length ? view.range[0] + direction * length : direction > 0 ? from : to;
    const begin = Math.max(Math.min(wanted, to - length), from);
    adjust({ range: [begin, begin + length] });
}

/**
 * Which end of the range is under the pointer, or -1.
 * @param {MouseEvent} pointer
 */
function gripUnder(pointer) {
    return view.range.findIndex((time) => Math.abs(timeToX(time) - timeToX(pointerTime(pointer))) <= GRIP_WIDTH);
}

/** @param {MouseEvent} pointer */
function describePoint(pointer) {
    const down = pointer.clientY - tracks.getBoundingClientRect().top - momentTracksHeight();
    if (down < 0) return momentUnder(pointer) < 0 ? [] : describeBar(momentUnder(pointer));
    const { bins, count, busy } = shownBins();
    const time = pointerTime(pointer);
    const lane = Math.floor(down / laneHeight());
    const { name = "", detail = "", ofCoroutines = false } = lanes().list[lane] ?? {};
    const column = Math.min(Math.floor((timeToX(time) / tracks.clientWidth) * count), count - 1);
    const bin = binAt(bins, lane * count + column);
    const share = `${formatShare(Math.min(mixTotal(bin), busy), busy)} ${profile.mode === "cpu" ? "of a CPU" : "sampled"}`;
    const ofTime = ofCoroutines ? `${(mixTotal(bin) / busy).toFixed(1)} waiting at once` : share;
    const amount = profile.period ? ofTime : formatBytes(Math.round(mixTotal(bin)));
    return [
        element("div", "name", `${name} `, element("span", "muted", `${detail} at ${formatSeconds(time / 1e6)}`)),
        element("div", "muted", amount),
        mixList(bin.subarray(0, PAINTS.length)),
    ];
}

function followDrags() {
    /** @type {{ anchor: number, x: number, moved: boolean } | null} */
    let drag = null;
    tracks.addEventListener("pointerdown", (pointer) => {
        if (pointer.button) return;
        const grip = gripUnder(pointer);
        drag = { anchor: grip < 0 ? pointerTime(pointer) : view.range[1 - grip], x: pointer.clientX, moved: false };
        tracks.setPointerCapture(pointer.pointerId);
        endAdjusting();
        hideTooltip();
    });
    tracks.addEventListener("pointermove", (pointer) => {
        if (!drag) {
            tracks.style.cursor = gripUnder(pointer) >= 0 ? "ew-resize" : momentUnder(pointer) >= 0 ? "pointer" : "";
            showTooltip(pointer, ...describePoint(pointer));
        } else if (drag.moved || Math.abs(pointer.clientX - drag.x) >= SHORTEST_DRAG) {
            const time = pointerTime(pointer);
            const range = [Math.min(drag.anchor, time), Math.max(drag.anchor + 1, time)];
            adjust({ range, moment: -1 });
            drag.moved = true;
        }
    });
    tracks.addEventListener("pointerup", (pointer) => {
        if (!drag || drag.moved) return;
        const moment = momentUnder(pointer);
        if (moment >= 0 && moment !== view.moment) chooseMoment(moment);
        else navigate({ ...NO_MOMENTS, range: view.range.length ? view.shown : [] });
    });
    tracks.addEventListener("lostpointercapture", () => (drag = null));
    tracks.addEventListener("pointerleave", hideTooltip);
}

export function startTimeline() {
    // A heap is one instant.
    byId("timeline").hidden = profile.mode === "heap";
    const names = lanes().list.map(({ name, detail }, lane) => {
        const choose = () => navigate({ lane: view.lane === lane ? -1 : lane });
        const made = button("lane", choose, element("span", "", name), element("span", "muted", detail));
        made.style.height = `${laneHeight()}px`;
        return titled(made, `Show only ${name} ${detail}`);
    });
    byId("lane-names").replaceChildren(...names);
    byId("timeline-zoom").addEventListener("click", zoomTimeline);
    new ResizeObserver(requestRender).observe(tracks);
    followDrags();
}
