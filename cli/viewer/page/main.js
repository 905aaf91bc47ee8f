// Loads the profile, and renders the tab that is in view.
import { renderDetails } from "./details.js";
import { byId } from "./dom.js";
import { startFlame } from "./flame.js";
import { startFunctionTable } from "./function_table.js";
import { paintByType } from "./heap_paints.js";
import { startKeys } from "./keys.js";
import { PANELS, emptyMessage } from "./panels.js";
import { loadProfile, profile } from "./profile.js";
import { renderTimeline, startTimeline } from "./timeline.js";
import { renderToolbar, startToolbar } from "./toolbar.js";
import { startView, view } from "./view.js";

function renderPage() {
    const message = emptyMessage();
    byId("message").textContent = message;
    for (const tab of Object.keys(PANELS)) byId(tab).hidden = tab !== view.tab || !!message;
    const details = byId("details");
    details.hidden = !view.details || !!message || (view.tab !== "flame" && view.tab !== "functions");
    renderToolbar();
    renderTimeline();
    if (!details.hidden) renderDetails();
    if (!message) PANELS[view.tab].render();
}

try {
    await loadProfile();
    if (profile.mode === "heap") paintByType();
    startToolbar();
    startTimeline();
    startFlame();
    startFunctionTable();
    startKeys();
    startView(renderPage);
} catch (error) {
    byId("message").textContent = `This page is damaged, or the browser is too old for it: ${error}`;
    throw error;
}
