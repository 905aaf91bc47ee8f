// A scrolling list of equally tall rows, of which only those on the screen exist, and the one with the focus.
import { controlsIn, element } from "./dom.js";

const SPARE_ROWS = 8;

export class RowList {
    /**
     * @param {HTMLElement} scroller
     * @param {number} rowHeight
     */
    constructor(scroller, rowHeight) {
        this.scroller = scroller;
        this.rowHeight = rowHeight;
        this.count = 0;
        /** Where the arrow keys are, or -1. */
        this.cursor = -1;
        /** A browser forgets it while the list is hidden. */
        this.scrollTop = 0;
        this.wasHidden = false;
        /** @type {Map<number, HTMLElement>} */
        this.rows = new Map();
        /** @type {(index: number) => HTMLElement} */
        this.makeRow = () => element("div", "");
        this.body = element("div", "rows");
        this.body.style.setProperty("--row-height", `${rowHeight}px`);
        scroller.append(this.body);
        scroller.addEventListener("scroll", () => this.refresh());
        // The scroll event comes a frame later, and Tab may be quicker.
        scroller.addEventListener("focusin", () => {
            if (this.focused() >= 0) this.cursor = this.focused();
            this.refresh();
        });
        new ResizeObserver(() => this.refresh()).observe(scroller);
    }

    /** The index of the row that has the focus, or -1. */
    focused() {
        return [...this.rows].find(([, row]) => row.contains(document.activeElement))?.[0] ?? -1;
    }

    /**
     * @param {number} count
     * @param {(index: number) => HTMLElement} makeRow
     */
    show(count, makeRow) {
        const focused = this.focused();
        const control = controlsIn(this.rows.get(focused)).findIndex((found) => found === document.activeElement);
        this.count = count;
        this.makeRow = makeRow;
        this.cursor = Math.min(this.cursor, count - 1);
        this.body.style.height = `${count * this.rowHeight}px`;
        this.rows.clear();
        this.body.replaceChildren();
        this.refresh();
        const row = this.rows.get(Math.min(focused, count - 1));
        (controlsIn(row)[control] ?? row)?.focus({ preventScroll: true });
    }

    refresh() {
        const { clientHeight } = this.scroller;
        if (clientHeight && this.wasHidden) this.scroller.scrollTop = this.scrollTop;
        this.wasHidden = !clientHeight;
        // A hidden list has not followed the selection, and its rows may be gone.
        if (!clientHeight) return;
        this.scrollTop = this.scroller.scrollTop;
        const first = Math.min(Math.floor(this.scrollTop / this.rowHeight), this.count) - SPARE_ROWS;
        const end = Math.ceil((this.scrollTop + clientHeight) / this.rowHeight) + SPARE_ROWS;
        const wanted = new Set(Array.from({ length: end - first }, (_, i) => first + i));
        if (this.focused() >= 0) for (const step of [-1, 0, 1]) wanted.add(this.focused() + step);
        for (const [index, row] of this.rows) if (!wanted.has(index) && this.rows.delete(index)) row.remove();

        // A row that stays is never moved, which would take its focus. Tab follows the order in the document.
        /** @type {HTMLElement | null} */
        let next = null;
        for (const index of [...wanted].filter((i) => i >= 0 && i < this.count).sort((a, b) => b - a))
            next = this.rows.get(index) ?? this.body.insertBefore(this.newRow(index), next);
    }

    /** @param {number} index */
    newRow(index) {
        const row = this.makeRow(index);
        row.style.top = `${index * this.rowHeight}px`;
        if (!(row instanceof HTMLButtonElement)) row.tabIndex = -1;
        this.rows.set(index, row);
        return row;
    }

    /**
     * Scrolls to a row that is off the screen, and starts the arrow keys from there.
     * @param {number} index
     */
    reveal(index) {
        if (index < 0) return;
        this.refresh();
        const { scrollTop, clientHeight } = this.scroller;
        const y = index * this.rowHeight;
        if (y < scrollTop || y + this.rowHeight > scrollTop + clientHeight)
            this.scroller.scrollTop = y - clientHeight / 3;
        this.cursor = index;
        this.refresh();
    }

    /**
     * The row that a key leads to from `from`, or -1 if it is no such key.
     * @param {string} key
     * @param {number} from
     */
    rowToward(key, from) {
        const page = Math.max(Math.floor(this.scroller.clientHeight / this.rowHeight) - 1, 1);
        /** @type {Record<string, number | undefined>} */
        const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity };
        const step = steps[key];
        return step ? Math.min(Math.max(from + step, 0), this.count - 1) : -1;
    }

    /** @param {number} index */
    focusRow(index) {
        const { scrollTop, clientHeight } = this.scroller;
        const y = index * this.rowHeight;
        this.scroller.scrollTop = Math.min(Math.max(scrollTop, y + this.rowHeight - clientHeight), y);
        this.refresh();
        this.rows.get(index)?.focus({ preventScroll: true });
    }

    /**
     * Moves the focus among the rows. Enter follows the row's main link.
     * @param {string} key
     * @returns {boolean} Whether the key means something here.
     */
    key(key) {
        const link = this.rows.get(this.focused())?.querySelector(".primary");
        const next = this.rowToward(key, this.cursor);
        if (key === "Enter" && link instanceof HTMLElement) link.click();
        else if (next >= 0) this.focusRow(next);
        else return false;
        return true;
    }
}

/**
 * @param {string} className
 * @param {...(Node | string)} cells
 */
export function tableRow(className, ...cells) {
    const row = element("div", `row ${className}`, ...cells.map((cell) => element("span", "", cell)));
    row.role = "row";
    for (const cell of row.children) cell.role = "cell";
    return row;
}
