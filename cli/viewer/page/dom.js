// Building the page's elements. Text only ever enters as text nodes, so no name can become markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className) made.className = className;
    made.append(...children);
    return made;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {...(Node | string)} children
 */
export function button(className, action, ...children) {
    const made = element("button", className, ...children);
    made.addEventListener("click", action);
    return made;
}

/**
 * @template {HTMLElement} Made
 * @param {Made} made
 * @param {string} title
 */
export function titled(made, title) {
    made.title = title;
    return made;
}

/**
 * A text that loses its middle if there is no room: its end has the line number, and often what tells it apart.
 * @param {string} text
 */
export function clipped(text) {
    const characters = [...text];
    const end = characters.splice(Math.max(characters.length - 12, 0));
    return element("span", "clipped", element("span", "", characters.join("")), element("span", "", end.join("")));
}

/** @param {HTMLElement | undefined} container */
export function controlsIn(container) {
    return [...(container?.querySelectorAll("button") ?? [])];
}

/**
 * If a control in the container had the focus, the one in its place gets it.
 * @param {HTMLElement} container
 * @param {Node[]} children
 */
export function replaceKeepingFocus(container, children) {
    const place = controlsIn(container).findIndex((control) => control === document.activeElement);
    container.replaceChildren(...children);
    const controls = controlsIn(container);
    controls[Math.min(place, controls.length - 1)]?.focus({ preventScroll: true });
}

/** @param {string} id */
export function byId(id) {
    const found = document.getElementById(id);
    if (!found) throw new Error(`the page has no element "${id}"`);
    return found;
}

/**
 * Sizes a canvas for the screen's pixel density and clears it. The context draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";
    return context;
}

/**
 * The current theme's value of a CSS variable.
 * @param {string} name
 */
export function themed(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * @param {MouseEvent} pointer
 * @param {...Node} content
 */
export function showTooltip(pointer, ...content) {
    const tooltip = byId("tooltip");
    tooltip.replaceChildren(...content);
    tooltip.hidden = !content.length;
    const below = pointer.clientY + 18;
    const top = below + tooltip.offsetHeight < innerHeight ? below : pointer.clientY - tooltip.offsetHeight - 10;
    const left = Math.min(pointer.clientX + 14, innerWidth - tooltip.offsetWidth - 8);
    tooltip.style.transform = `translate(${Math.max(left, 0)}px, ${Math.max(top, 0)}px)`;
}

export function hideTooltip() {
    byId("tooltip").hidden = true;
}
