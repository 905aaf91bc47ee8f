// Loads the profile, and renders the tab that is in view.
import { renderDetails } from "./details.js";
import { byId } from "./dom.js";
import { renderFlame, startFlame } from "./flame.js";
import { renderFunctions, startFunctionTable } from "./function_table.js";
import { rankedAborts, rankedTraces, renderAborts, renderFindings, renderTraces } from "./jit_views.js";
import { startKeys } from "./keys.js";
import { loadProfile, profile } from "./profile.js";
import { lanes, selection } from "./selection.js";
import { renderSource } from "./source.js";
import { renderTimeline, startTimeline } from "./timeline.js";
import { renderToolbar, startToolbar } from "./toolbar.js";
import { startView, view } from "./view.js";

/** @type {Record<string, { render: () => void, isEmpty?: () => boolean, whenEmpty?: string }>} */
const PANELS = {
    flame: { render: renderFlame },
    functions: { render: renderFunctions },
    source: {
        render: renderSource,
        isEmpty: () => !profile.files.length,
        whenEmpty: "No Lua function was sampled, so there is no source to show.",
    },
    traces: {
        render: renderTraces,
        isEmpty: () => !rankedTraces().rows.length,
        whenEmpty: "None of these samples fell in compiled code.",
    },
    aborts: {
        render: renderAborts,
        isEmpty: () => !rankedAborts().length,
        whenEmpty: "No sampled loop or function is known to have failed to compile.",
    },
    findings: {
        render: renderFindings,
        isEmpty: () => !profile.findings.length,
        whenEmpty: "Nothing stands out in how LuaJIT ran this program.",
    },
};

/** Why the current tab has nothing to show, or "". */
function emptyMessage() {
    if (!lanes().total) return "This profile has no samples.";
    if (!selection().total) return "No samples are left by this range and these filters. Escape clears them.";
    const { isEmpty, whenEmpty = "" } = PANELS[view.tab];
    return isEmpty?.() ? whenEmpty : "";
}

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
