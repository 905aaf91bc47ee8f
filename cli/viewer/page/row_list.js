// A scrolling list of equally tall rows, of which only those on the screen exist.
import { element } from "./dom.js";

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
        /** @type {(index: number) => HTMLElement} */
        this.makeRow = () => element("div", "");
        this.body = element("div", "rows");
        this.body.style.setProperty("--row-height", `${rowHeight}px`);
        scroller.append(this.body);
        scroller.addEventListener("scroll", () => this.refresh());
        new ResizeObserver(() => this.refresh()).observe(scroller);
    }

    /**
     * @param {number} count
     * @param {(index: number) => HTMLElement} makeRow
     */
    show(count, makeRow) {
        this.count = count;
        this.makeRow = makeRow;
        this.body.style.height = `${count * this.rowHeight}px`;
        this.refresh();
    }

    refresh() {
        const { scrollTop, clientHeight } = this.scroller;
        // A hidden list has not followed the selection, and its rows may be gone.
        if (!clientHeight) return;
        const first = Math.max(Math.min(Math.floor(scrollTop / this.rowHeight), this.count) - SPARE_ROWS, 0);
        const end = Math.min(Math.ceil((scrollTop + clientHeight) / this.rowHeight) + SPARE_ROWS, this.count);
        this.body.style.paddingTop = `${first * this.rowHeight}px`;
        this.body.replaceChildren(...Array.from({ length: end - first }, (_, i) => this.makeRow(first + i)));
    }

    /**
     * Scrolls to a row that is off the screen.
     * @param {number} index
     */
    reveal(index) {
        const { scrollTop, clientHeight } = this.scroller;
        const y = index * this.rowHeight;
        if (index >= 0 && (y < scrollTop || y + this.rowHeight > scrollTop + clientHeight))
            this.scroller.scrollTop = y - clientHeight / 3;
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
