// Numbers as people read them, in the unit of the profile's mode.
import { profile } from "./profile.js";

const countFormat = new Intl.NumberFormat("en-US");

/** @param {number} count */
export function formatCount(count) {
    return countFormat.format(count);
}

/** @param {number} value */
function threeDigits(value) {
    return value.toFixed(value >= 99.95 || value === 0 ? 0 : value >= 9.995 ? 1 : 2);
}

/** @param {number} seconds */
export function formatSeconds(seconds) {
    if (seconds >= 0.9995 || seconds === 0) return `${threeDigits(seconds)} s`;
    return seconds >= 0.0009995 ? `${threeDigits(seconds * 1e3)} ms` : `${threeDigits(seconds * 1e6)} µs`;
}

/** @param {number} microseconds */
export function formatMicroseconds(microseconds) {
    return formatSeconds(microseconds / 1e6);
}

/**
 * A point on the timeline.
 * @param {number} microseconds
 */
export function formatTime(microseconds) {
    return `${(microseconds / 1e6).toFixed(3)} s`;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
    const units = ["B", "kB", "MB", "GB", "TB"];
    let power = 0;
    while (bytes / 1000 ** power >= 999.5 && power < units.length - 1) power++;
    return power ? `${threeDigits(bytes / 1000 ** power)} ${units[power]}` : `${bytes} B`;
}

/**
 * A weight as time or as memory.
 * @param {number} weight
 */
export function formatAmount(weight) {
    return profile.period ? formatSeconds(weight * profile.period) : formatBytes(weight);
}

/**
 * A weight in the unit of `report --collapsed`.
 * @param {number} weight
 */
export function formatExact(weight) {
    return `${formatCount(weight)} ${profile.unit}${weight === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
    const percent = whole ? (100 * part) / whole : 0;
    return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}
