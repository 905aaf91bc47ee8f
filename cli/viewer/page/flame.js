// The flame graph's zoom, pointer and keys.
import { rootBranch } from "./branches.js";
import { boxAtPath, boxPaints, childrenOf, pathOf, pathWithOtherFrames, rootBox, widestPathTo } from "./call_tree.js";
import { byId, element, hideTooltip, prepareCanvas, showTooltip } from "./dom.js";
import { FlameDrawing, ROW_HEIGHT } from "./flame_drawing.js";
import { formatAmount, formatExact, formatShare } from "./format.js";
import { chosenMoments } from "./moments.js";
import { mixList, mixTotal } from "./paint.js";
import { placeOf, profile } from "./profile.js";
import { showFunctionSource } from "./places.js";
import { adjust, cached, navigate, requestRender, view } from "./view.js";

/** @typedef {import("./call_tree.js").Box} Box */

const ZOOM_MILLISECONDS = 160;
const ROWS_ABOVE_LUA = 6;

const flameScroller = byId("flame");
const flameCanvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));

/** @type {import("./flame_drawing.js").Viewport} */
const flamePort = { from: 0, to: 1, top: 0, width: 0, height: 0 };
/** @type {{ from: number, to: number, began: number } | null} */
let zoomMotion = null;
/** @type {Box | null} */
let drawnRoot = null;
/** @type {Box | null} */
let hoveredBox = null;
/** Where the arrow keys are. @type {number[] | null} */
let cursorPath = null;

/** @param {Box} box */
function revealBox(box) {
    const y = box.depth * ROW_HEIGHT;
    const lowest = y + 4 * ROW_HEIGHT - flameScroller.clientHeight;
    if (flameScroller.scrollTop > y || flameScroller.scrollTop < lowest)
        flameScroller.scrollTop = y - flameScroller.clientHeight / 3;
}

/** A server may have a screenful of its own frames above the first Lua one. */
const scrollToLua = cached(
    () => [rootBranch(), chosenMoments()],
    () => {
        let box = rootBox();
        while (box && !(profile.functions[box.id]?.file >= 0)) [box] = childrenOf(box);
        const hidden = box && !view.inverted && box.depth * ROW_HEIGHT > 0.6 * flameScroller.clientHeight;
        flameScroller.scrollTop = hidden ? (box.depth - ROWS_ABOVE_LUA) * ROW_HEIGHT : 0;
    },
);

const zoomedBox = cached(
    () => [rootBox(), view.zoom.join()],
    () => {
        const box = boxAtPath(view.zoom);
        const glides = drawnRoot === rootBox() && !matchMedia("(prefers-reduced-motion)").matches;
        zoomMotion = glides ? { from: flamePort.from, to: flamePort.to, began: performance.now() } : null;
        if (drawnRoot !== rootBox()) hoveredBox = null;
        drawnRoot = rootBox();
        byId("flame-height").style.height = `${(box.branch.deepest + 2) * ROW_HEIGHT}px`;
        scrollToLua();
        if (box.parent) revealBox(box);
        return box;
    },
);

export function renderFlame() {
    const zoomed = zoomedBox();
    const left = zoomMotion ? Math.max(1 - (performance.now() - zoomMotion.began) / ZOOM_MILLISECONDS, 0) ** 3 : 0;
    Object.assign(flamePort, {
        from: zoomed.offset * (1 - left) + (zoomMotion?.from ?? 0) * left,
        to: (zoomed.offset + zoomed.weight) * (1 - left) + (zoomMotion?.to ?? 0) * left,
        top: flameScroller.scrollTop,
        width: flameScroller.clientWidth,
        height: flameScroller.clientHeight,
    });
    if (left) requestRender();

    const context = prepareCanvas(flameCanvas, flamePort.width, flamePort.height);
    if (!zoomed.weight) return;
    const drawing = new FlameDrawing(context, flamePort, zoomed);
    drawing.drawTree(rootBox());
    if (hoveredBox) drawing.outline(hoveredBox, drawing.ink, 1.5);
    if (cursorPath) drawing.outline(boxAtPath(cursorPath), drawing.accent, 2);
}

/** @param {MouseEvent} pointer */
function boxUnder(pointer) {
    const at = flamePort.from + (pointer.offsetX / flamePort.width) * (flamePort.to - flamePort.from);
    const depth = Math.floor((pointer.offsetY + flamePort.top) / ROW_HEIGHT);
    /** @type {Box | undefined} */
    let box = rootBox();
    while (box && box.depth < depth) box = childrenOf(box).find((child) => at < child.offset + child.weight);
    return box?.weight ? box : null;
}

/** @param {Box} box */
function describeBox(box) {
    const subject = profile.functions[box.id];
    const row = (/** @type {string} */ name, /** @type {number} */ weight) => [
        element("span", "muted", name),
        element("b", "", formatShare(weight, rootBox().weight)),
        element("span", "", formatAmount(weight)),
        element("span", "muted", formatExact(weight)),
    ];
    const { frame, self } = boxPaints(box);
    const own = mixTotal(self);
    const figures = view.inverted
        ? row(box.depth === 1 ? "Self" : "This way", box.weight)
        : [...row("Total", box.weight), ...row("Self", own)];
    return [
        element("div", "name", subject ? subject.name : "all"),
        element("div", "place", subject ? placeOf(subject) : ""),
        element("div", "figures", ...figures),
        ...(own ? [mixList(self, "Self:")] : []),
        ...(subject?.file >= 0 && own < box.weight ? [mixList(frame, "Its frame:")] : []),
    ];
}

/** @param {Box} box */
function zoomTo(box) {
    navigate({ zoom: pathOf(box), selected: box.id });
}

/** @param {number} id */
export function showInFlameGraph(id) {
    cursorPath = null;
    navigate({ tab: "flame", zoom: widestPathTo(id), selected: id });
}

/**
 * @param {Box} box
 * @param {string} key
 * @returns {Box | null | undefined}
 */
function boxToward(box, key) {
    if (key === "ArrowUp") return box.parent;
    if (key === "ArrowDown") return childrenOf(box)[0];
    const siblings = box.parent ? childrenOf(box.parent) : [];
    return siblings[siblings.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
}

/**
 * @param {string} key
 * @returns {boolean} Whether the key means something here.
 */
export function flameKey(key) {
    const zoomed = zoomedBox();
    const current = boxAtPath(cursorPath ?? view.zoom);
    if (key === "Enter") zoomTo(current);
    else if (key === "Backspace") zoomTo(zoomed.parent ?? zoomed);
    else if (key.startsWith("Arrow")) {
        const next = boxToward(current, key) ?? current;
        cursorPath = pathOf(next);
        revealBox(next);
        adjust({ selected: next.id, zoom: next.depth <= zoomed.depth ? cursorPath : view.zoom });
    } else return false;
    return true;
}

/**
 * The zoom stays on the same function.
 * @param {"inverted" | "luaOnly"} mode
 */
export function toggleMode(mode) {
    const box = boxAtPath(view.zoom);
    cursorPath = null;
    const zoom = mode === "luaOnly" ? pathWithOtherFrames(box) : widestPathTo(box.id, !view.inverted);
    navigate({ [mode]: !view[mode], zoom });
}

export function resetFlameCursor() {
    cursorPath = null;
}

export function startFlame() {
    const hover = (/** @type {Box | null} */ box) => {
        if (box !== hoveredBox) requestRender();
        hoveredBox = box;
        flameCanvas.style.cursor = box ? "pointer" : "";
        if (!box) hideTooltip();
    };
    flameCanvas.addEventListener("mousemove", (pointer) => {
        hover(boxUnder(pointer));
        if (hoveredBox) showTooltip(pointer, ...describeBox(hoveredBox));
    });
    flameCanvas.addEventListener("mouseleave", () => hover(null));
    flameCanvas.addEventListener("click", (pointer) => {
        const box = boxUnder(pointer);
        cursorPath = null;
        // The first click of two has zoomed, so another box may be under the second.
        if (pointer.detail > 1) showFunctionSource(view.selected);
        else if (box) zoomTo(box);
        hover(null);
    });
    new ResizeObserver(requestRender).observe(flameScroller);
    flameScroller.addEventListener("scroll", () => {
        hover(null);
        requestRender();
    });
}
