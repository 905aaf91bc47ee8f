// Draws the part of the flame graph that is on the screen, root at the top.
import { boxPaints, childrenOf } from "./call_tree.js";
import { themed } from "./dom.js";
import { mixTotal, paintColours } from "./paint.js";
import { placeOf, profile } from "./profile.js";
import { matches, selection } from "./selection.js";
import { view } from "./view.js";

/** @typedef {import("./call_tree.js").Box} Box */

/**
 * @typedef {object} Viewport
 * @property {number} from The weight at the left edge.
 * @property {number} to The weight at the right edge.
 * @property {number} top Pixels scrolled.
 * @property {number} width
 * @property {number} height
 */

export const ROW_HEIGHT = 20;
const NARROWEST_BOX = 1.5;
const NARROWEST_LABEL = 24;
const LABEL_PADDING = 5;
const PALE = 0.42;

/**
 * @param {Box} box
 * @param {Viewport} port
 */
function boxBounds(box, port) {
    const scale = port.width / (port.to - port.from);
    const left = Math.max((box.offset - port.from) * scale, 0);
    const right = Math.min((box.offset + box.weight - port.from) * scale, port.width);
    return { x: left, y: box.depth * ROW_HEIGHT - port.top, width: right - left };
}

export class FlameDrawing {
    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Viewport} port
     * @param {Box} zoomed
     */
    constructor(context, port, zoomed) {
        this.context = context;
        this.port = port;
        this.zoomed = zoomed;
        this.found = matches();
        this.weights = selection().weights;
        this.colours = paintColours();
        this.ink = themed("box-ink");
        this.accent = themed("accent");
        this.faint = themed("label");
        context.font = `12px ${themed("sans")}`;
    }

    /** @param {Box} box */
    drawTree(box) {
        const { x, y, width } = boxBounds(box, this.port);
        if (y > -ROW_HEIGHT) this.drawBox(box, x, y, width);
        if (y + ROW_HEIGHT >= this.port.height) return;
        const narrowest = (NARROWEST_BOX * (this.port.to - this.port.from)) / this.port.width;
        const children = childrenOf(box);
        const slivers = children.find((child) => child.weight < narrowest);
        if (slivers) this.drawSlivers(slivers, children[children.length - 1]);
        for (const child of children) {
            const bounds = boxBounds(child, this.port);
            if (bounds.width <= 0) continue;
            if (child.weight >= narrowest) this.drawTree(child);
            else if (this.holdsMatch(child)) this.fillRow(this.accent, bounds.x, bounds.y, Math.max(bounds.width, 0.5));
        }
    }

    /**
     * Boxes too narrow to tell apart become one grey band, which shows that the parent has callees there.
     * @param {Box} first
     * @param {Box} last
     */
    drawSlivers(first, last) {
        const band = boxBounds({ ...first, weight: last.offset + last.weight - first.offset }, this.port);
        if (band.width > 0) this.fillRow(this.faint, band.x, band.y, band.width);
    }

    /** @param {Box} box */
    holdsMatch(box) {
        const { found, weights } = this;
        return found && box.branch.stacks.some((stack) => found.stacks[stack] && weights[stack]);
    }

    /** @param {string} colour @param {number} x @param {number} y @param {number} width */
    fillRow(colour, x, y, width) {
        this.context.globalAlpha = 1;
        this.context.fillStyle = colour;
        this.context.fillRect(x, y, width, ROW_HEIGHT - 1);
    }

    /**
     * A box is pale while it waits for its callees, and strong where it ran itself. So the strong parts add
     * up to the legend.
     * @param {Box} box @param {number} x @param {number} y @param {number} width
     */
    drawBox(box, x, y, width) {
        const { context, found } = this;
        const inner = width > 3 ? width - 1 : width - 0.5;
        const { frame, self } = boxPaints(box);
        const dimmed = found ? !found.functions[box.id] : box.depth < this.zoomed.depth;

        context.globalAlpha = dimmed ? 0.16 : found ? 1 : PALE;
        context.fillStyle = this.colours[frame.indexOf(Math.max(...frame))];
        context.fillRect(x, y, inner, ROW_HEIGHT - 1);
        context.globalAlpha = dimmed ? 0.16 : 1;
        let left = x + inner * (1 - mixTotal(self) / box.weight);
        self.forEach((weight, paint) => {
            if (!weight || box.depth < this.zoomed.depth) return;
            context.fillStyle = this.colours[paint];
            context.fillRect(left, y, (inner * weight) / box.weight, ROW_HEIGHT - 1);
            left += (inner * weight) / box.weight;
        });
        if (inner >= NARROWEST_LABEL) this.drawLabel(box, x, y, inner, dimmed ? 0.65 : 1);
        if (box.id >= 0 && box.id === view.selected) this.outline(box, this.ink, 1);
    }

    /** @param {Box} box @param {number} x @param {number} y @param {number} width @param {number} alpha */
    drawLabel(box, x, y, width, alpha) {
        const { context } = this;
        const subject = profile.functions[box.id];
        const room = width - 2 * LABEL_PADDING;
        const label = this.fitted(subject ? subject.name : "all", room);
        context.globalAlpha = alpha;
        context.fillStyle = this.ink;
        context.fillText(label, x + LABEL_PADDING, y + ROW_HEIGHT / 2);
        if (!subject || subject.file < 0 || label !== subject.name) return;

        const used = context.measureText(label).width + 7;
        const place = placeOf(subject);
        const fitting = [place, place.slice(place.lastIndexOf("/") + 1)].find(
            (text) => used + context.measureText(text).width <= room,
        );
        context.globalAlpha = alpha * 0.68;
        if (fitting) context.fillText(fitting, x + LABEL_PADDING + used, y + ROW_HEIGHT / 2);
    }

    /** @param {string} text @param {number} room */
    fitted(text, room) {
        const needed = this.context.measureText(text).width;
        if (needed <= room) return text;
        let length = Math.floor((text.length * room) / needed);
        while (length > 0 && this.context.measureText(`${text.slice(0, length)}…`).width > room) length--;
        return length > 1 ? `${text.slice(0, length)}…` : "";
    }

    /** @param {Box} box @param {string} colour @param {number} thickness */
    outline(box, colour, thickness) {
        const { x, y, width } = boxBounds(box, this.port);
        if (width <= 0) return;
        const { context } = this;
        context.globalAlpha = 1;
        context.strokeStyle = colour;
        context.lineWidth = thickness;
        const inset = thickness / 2;
        context.strokeRect(x + inset, y + inset, Math.max(width - 1 - thickness, 0), ROW_HEIGHT - 1 - thickness);
    }
}
