// Stalls and the instances of zones: their tracks, and which of them are chosen.
import { profile } from "./profile.js";
import { cached, view } from "./view.js";

/** Against a damaged capture whose instances are each other's parents. */
const MOST_LEVELS = 64;
const MOST_ZONE_TRACKS = 3;

/** @type {Partial<import("./view.js").View>} */
export const NO_MOMENTS = { moment: -1, cause: -1, slower: -1 };

/**
 * @typedef {object} Track
 * @property {number} zone 0 for the stretches that stand out.
 * @property {string} name
 * @property {Uint32Array} moments
 * @property {number | null} threshold From this length on, one stands out.
 */

/** For each moment, its index among the stalls, or -1. */
const stallOfMoment = cached(
    () => [],
    () => {
        const stalls = new Int32Array(profile.momentStart.length).fill(-1);
        profile.stallMoment.forEach((moment, stall) => (stalls[moment] = stall));
        return stalls;
    },
);

/**
 * @param {number} moment
 * @returns {import("./profile.js").Cause | undefined}
 */
export function causeOf(moment) {
    return profile.causes[profile.stallCause[stallOfMoment()[moment]]];
}

/** By zone, those that have any moments: stalls first, then the outer zones and the frequent ones. */
const allTracks = cached(
    () => [],
    () => {
        const { momentZone, zones } = profile;
        /** @type {number[][]} */
        const members = zones.map(() => []);
        for (let moment = 0; moment < momentZone.length; moment++)
            if (momentZone[moment] || causeOf(moment)?.standsOut) members[momentZone[moment]].push(moment);
        /** @type {Track[]} */
        const tracks = zones.map(({ name, threshold }, zone) => ({
            zone,
            name: zone ? name : "Stalls",
            moments: new Uint32Array(members[zone]),
            threshold: zone ? threshold : 0,
        }));
        // A zone that was entered once or twice has no usual length to show.
        const depth = zones.map(() => 0);
        for (let zone = 1; zone < zones.length; zone++) depth[zone] = depth[zones[zone].parent] + 1;
        const rank = (/** @type {Track} */ track) => (track.threshold === null ? Infinity : depth[track.zone]);
        return tracks
            .filter((track) => track.moments.length)
            .sort((a, b) => rank(a) - rank(b) || b.moments.length - a.moments.length);
    },
);

/** There is room for a few. The zone that is chosen is always among them. */
export const shownTracks = cached(
    () => [view.zone, view.track],
    () => {
        const room = MOST_ZONE_TRACKS + Number(allTracks()[0]?.zone === 0);
        return allTracks().filter(({ zone }, i) => i < room || (zone && (zone === view.zone || zone === view.track)));
    },
);

/**
 * The one that keys and the threshold apply to: the last that was used, or else the first zone's.
 * @returns {Track | undefined}
 */
export function currentTrack() {
    const tracks = shownTracks();
    const withZone = (/** @type {number} */ wanted) => tracks.find(({ zone }) => zone === wanted);
    const firstZone = tracks.find(({ zone, threshold }) => zone && threshold !== null);
    return withZone(view.track) ?? (view.zone > 0 ? withZone(view.zone) : undefined) ?? firstZone ?? tracks[0];
}

/** The moments that the view chooses, or null if it has no such choice. */
function listChosen() {
    const { momentLength, stallMoment, stallCause } = profile;
    if (view.moment >= 0) return [view.moment];
    if (view.cause >= 0) return [...stallMoment.filter((_, stall) => stallCause[stall] === view.cause)];
    if (view.slower < 0) return null;
    const { slower } = view;
    const moments = currentTrack()?.moments ?? [];
    const chosen = [];
    for (let i = 0; i < moments.length; i++) if (momentLength[moments[i]] >= slower) chosen.push(moments[i]);
    return chosen;
}

/** The moments that are inside another. */
const innerMoments = cached(
    () => [],
    () => {
        const inner = [];
        for (let moment = 0; moment < profile.momentParent.length; moment++)
            if (profile.momentParent[moment]) inner.push(moment);
        return new Uint32Array(inner);
    },
);

/** A flag for each moment that is chosen or inside a chosen one, and their samples. Null if there is no choice. */
export const chosenMoments = cached(
    () => [view.moment, view.cause, view.slower, view.slower < 0 ? null : currentTrack()],
    () => {
        const chosen = listChosen();
        if (!chosen) return null;
        const { momentParent } = profile;
        const flags = new Uint8Array(momentParent.length);
        for (let i = 0; i < chosen.length; i++) flags[chosen[i]] = 1;
        const inner = innerMoments();
        for (let i = 0; i < inner.length; i++) {
            let above = momentParent[inner[i]];
            for (let left = MOST_LEVELS; above && left && !flags[above - 1]; left--) above = momentParent[above - 1];
            if (above) flags[inner[i]] |= flags[above - 1];
        }
        const inside = profile.momentZone[chosen[0]] ? profile.sampleInstance : profile.sampleStretch;
        /** @type {number[]} */
        const samples = [];
        for (let i = 0; i < inside.length; i++) if (inside[i] && flags[inside[i] - 1]) samples.push(i);
        return { flags, count: chosen.length, samples };
    },
);

/** @param {number} moment */
export function momentName(moment) {
    if (profile.momentZone[moment]) return profile.zones[profile.momentZone[moment]].name;
    return causeOf(moment)?.standsOut ? "Stall" : "Stretch of work";
}

/** @param {number} moment */
export function momentSpan(moment) {
    return [profile.momentStart[moment], profile.momentStart[moment] + profile.momentLength[moment] + 1];
}
