// Choosing one stall or frame, or all the slow ones.
import { NO_MOMENTS, currentTrack, momentSpan } from "./moments.js";
import { profile } from "./profile.js";
import { lanes } from "./selection.js";
import { adjust, navigate, view } from "./view.js";

/** @typedef {import("./moments.js").Track} Track */

/** @param {number} moment */
export function isOnChosenLane(moment) {
    return view.lane < 0 || lanes().ofThread[profile.momentThread[moment]] === view.lane;
}

/** @param {number} moment */
function choiceOf(moment) {
    const [from, to] = momentSpan(moment);
    const isShown = view.shown[0] < to && from < view.shown[1];
    const track = profile.momentZone[moment];
    return { ...NO_MOMENTS, moment, track, range: [], zoom: [], shown: isShown ? view.shown : [] };
}

/**
 * @param {number} moment
 * @param {string} tab
 */
export function chooseMoment(moment, tab = view.tab) {
    navigate({ ...choiceOf(moment), tab });
}

/**
 * @param {number} cause
 * @param {string} tab
 * @param {Partial<import("./view.js").View>} cleared
 */
export function chooseCause(cause, tab, cleared = NO_MOMENTS) {
    navigate({ ...cleared, cause, track: profile.causes[cause].zone, zoom: [], tab });
}

/**
 * Chooses all that stand out, or undoes that.
 * @param {Track | undefined} track
 */
export function toggleSlowOnes(track) {
    if (!track) return;
    const isChosen = view.slower >= 0 && track === currentTrack();
    navigate({ ...NO_MOMENTS, track: track.zone, slower: isChosen ? -1 : (track.threshold ?? 0) });
}

export function chooseSlowest() {
    const { momentLength } = profile;
    const [from = -Infinity, to = Infinity] = view.range;
    let slowest = -1;
    for (const moment of currentTrack()?.moments ?? []) {
        if (momentLength[moment] <= momentLength[slowest] || !isOnChosenLane(moment)) continue;
        const [start, end] = momentSpan(moment);
        if (start < to && end > from) slowest = moment;
    }
    if (slowest >= 0) chooseMoment(slowest);
}

/**
 * Goes to the next or the previous moment of the current track.
 * @param {-1 | 1} direction
 * @param {boolean} onlySlow
 */
export function stepThroughMoments(direction, onlySlow) {
    const track = currentTrack();
    if (!track) return;
    const { momentStart, momentLength } = profile;
    const least = onlySlow ? (track.threshold ?? 0) : 0;
    const order = (/** @type {number} */ a, /** @type {number} */ b) =>
        direction * (momentStart[a] - momentStart[b] || a - b);
    let next = -1;
    for (let i = 0; i < track.moments.length; i++) {
        const moment = track.moments[i];
        if (momentLength[moment] < least || !isOnChosenLane(moment)) continue;
        if ((view.moment < 0 || order(moment, view.moment) > 0) && (next < 0 || order(moment, next) < 0)) next = moment;
    }
    if (next >= 0) adjust(choiceOf(next));
}
