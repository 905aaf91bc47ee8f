// Zoom and search in the picture that cli/export/flame_svg.c draws, whose measures these are.
import { matcher } from "../common/matcher.js";

const MARGIN = 12;
const LABEL_PADDING = 4;
const CHARACTER_WIDTH = 6.7;

const boxes = [...document.querySelectorAll(".box")].map((group) => {
    const [title, rectangle, text] = group.children;
    const [label, detail] = (title.textContent ?? "").split("\n");
    const offset = Number(group.getAttribute("data-offset"));
    const end = offset + Number(group.getAttribute("data-weight"));
    return { group, rectangle, text, label, detail, offset, end, y: Number(rectangle.getAttribute("y")) };
});

/** @typedef {(typeof boxes)[number]} Box */

/**
 * @param {string} id
 * @param {string} text
 */
function say(id, text) {
    document.getElementById(id)?.replaceChildren(text);
}

const picture = document.documentElement;
let zoomedBox = boxes[0];

/** @param {Box} zoomed */
function zoom(zoomed) {
    zoomedBox = zoomed;
    const right = picture.getBoundingClientRect().width - MARGIN;
    for (const control of document.querySelectorAll(".control")) control.setAttribute("x", `${right}`);
    const scale = (right - MARGIN) / (zoomed.end - zoomed.offset);
    for (const box of boxes) {
        const from = Math.max(box.offset, zoomed.offset);
        const width = (Math.min(box.end, zoomed.end) - from) * scale;
        box.group.setAttribute("display", width > 0 ? "inline" : "none");
        if (width <= 0) continue;
        const x = MARGIN + (from - zoomed.offset) * scale;
        const columns = Math.floor((width - 2 * LABEL_PADDING) / CHARACTER_WIDTH);
        const shortened = columns < 3 ? "" : `${box.label.slice(0, columns - 1)}…`;
        box.rectangle.setAttribute("x", `${x}`);
        box.rectangle.setAttribute("width", `${width > 2 ? width - 1 : width}`);
        box.rectangle.setAttribute("fill-opacity", box.y > zoomed.y ? "0.4" : "1");
        box.text.setAttribute("x", `${x + LABEL_PADDING}`);
        box.text.textContent = box.label.length <= columns ? box.label : shortened;
    }
    say("reset", zoomed === boxes[0] ? "" : "Reset zoom");
}

/** @param {string} text */
function search(text) {
    const matches = matcher(
        text,
        boxes.map((box) => box.label),
    );
    const found = new Set(boxes.slice(1).filter((box) => matches(box.label)));
    for (const box of boxes) box.group.classList.toggle("faded", !!text && !found.has(box));
    // A match inside another one counts once.
    let weight = 0;
    let reached = 0;
    for (const box of [...found].sort((a, b) => a.offset - b.offset)) {
        weight += Math.max(box.end - Math.max(box.offset, reached), 0);
        reached = Math.max(reached, box.end);
    }
    say("search", text ? `${((100 * weight) / boxes[0].end).toFixed(1)}% matched` : "Search");
}

function askForSearch() {
    search(prompt("Search for") ?? "");
}

if (boxes.length) {
    // Where no script runs, as in an <img>, the picture keeps the size that it was drawn for.
    picture.setAttribute("width", "100%");
    picture.removeAttribute("viewBox");
    zoom(boxes[0]);
    addEventListener("resize", () => zoom(zoomedBox));
    say("search", "Search");
    // Above a few deep stacks there is nothing else to see.
    if (boxes[0].y > 1.5 * innerHeight) boxes[0].rectangle.scrollIntoView();
    for (const box of boxes) {
        box.group.addEventListener("click", () => zoom(box));
        box.group.addEventListener("mouseenter", () => say("status", `${box.label}: ${box.detail}`));
    }
    document.getElementById("search")?.addEventListener("click", askForSearch);
    document.getElementById("reset")?.addEventListener("click", () => zoom(boxes[0]));
    addEventListener("keyup", ({ key }) => {
        if (key === "/") askForSearch();
        else if (key === "Escape") zoom(boxes[0]);
    });
}
