// The profile that cli/viewer/page_data.c put into the page.
import { byId } from "./dom.js";

/**
 * @typedef {object} ProfileFunction
 * @property {string} name
 * @property {boolean} native
 * @property {boolean} calledFromLua
 * @property {number} file An index into `files`, or -1.
 * @property {number} line
 * @property {string} [module]
 *
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {string[]} lines
 * @property {string} [problem] Why there are no lines.
 *
 * @typedef {object} Place
 * @property {string} file
 * @property {number} line
 * @property {string} function As `labelOf` gives it.
 *
 * @typedef {object} Trace A row of `report --traces --json`.
 * @property {number} id What `groupTrace` holds for it.
 * @property {number} family The same for a root and its side traces.
 * @property {number} root
 * @property {number} trace
 * @property {number | null} parent
 * @property {number | null} exit
 * @property {string} file
 * @property {number} line
 * @property {string} function
 * @property {number} pid
 * @property {string} kind
 * @property {string} link_type
 * @property {number | null} link
 * @property {number} code_size
 * @property {{ function: string, file: string }[]} functions Those that it covers, the heaviest first.
 *
 * @typedef {object} Abort A row of `report --aborts --json`.
 * @property {string} file
 * @property {number} line
 * @property {string} reason
 * @property {string} function
 * @property {"loop" | "function"} kind
 * @property {boolean} blacklisted
 * @property {boolean} jit_off
 * @property {boolean} stitched
 * @property {boolean} partly_compiled
 * @property {boolean} inferred
 * @property {Place | null} stop
 *
 * @typedef {object} Finding
 * @property {string} text
 * @property {string} command
 * @property {number} samples
 * @property {number} [group] Of stalls: the `number` of their cause.
 * @property {boolean} [of_zone]
 *
 * @typedef {object} Cause A group of `report --stalls --json`, with the last three members added.
 * @property {number} number
 * @property {string} cause
 * @property {string[]} frames
 * @property {number} count
 * @property {string} lengths
 * @property {string} usual
 * @property {string} caveat
 * @property {number} out_of
 * @property {number} zone 0 if its stalls are stretches of work.
 * @property {boolean} standsOut
 * @property {boolean} guessed
 *
 * @typedef {object} Zone Its times are as in `report --zones --json`.
 * @property {string} name
 * @property {number} parent
 * @property {number | null} median_ms
 * @property {number | null} p99_ms
 * @property {number | null} max_ms
 * @property {number | null} threshold From this length on, an instance stands out.
 *
 * @typedef {object} Wait A row of `report --waits --json`.
 * @property {string} file
 * @property {number} line
 * @property {string} function
 * @property {string[]} waits_in
 * @property {number} samples
 * @property {number} mean_waiting
 * @property {boolean} idle
 * @property {number | null} typical_ms
 * @property {number | null} typical_under_ms
 * @property {number | null} longest_ms
 * @property {number | null} longest_under_ms
 *
 * @typedef {object} Holder A row of `report --json`, for a heap.
 * @property {string} name
 * @property {string[]} path
 * @property {string} file
 * @property {number | null} line
 * @property {boolean} is_rest
 * @property {number} bytes
 * @property {number} objects
 * @property {number} entries
 * @property {string | null} [also_held_by]
 * @property {string | null} [entries_also_held_by]
 *
 * @typedef {object} Description
 * @property {string} title
 * @property {"cpu" | "wall" | "alloc" | "heap"} mode
 * @property {boolean} live Whether only the allocations that were never freed are here.
 * @property {number} period Seconds for each unit of weight; 0 when weights are bytes.
 * @property {string} unit What a weight of 1 is.
 * @property {string} sampleCount In the words of `report`.
 * @property {string | null} filters Those of the command that wrote the page.
 * @property {number} unfilteredWeight
 * @property {number[]} span The first time and the end.
 * @property {string[]} warnings
 * @property {ProfileFunction[]} functions
 * @property {number} noLua The function that stands for a stack with no Lua in it, under "Lua only".
 * @property {SourceFile[]} files
 * @property {{ tid: number, name: string }[]} threads Waiting coroutines are on one whose tid is 0.
 * @property {Zone[]} zones Zone 0 is "none".
 * @property {Trace[]} traces
 * @property {Abort[]} aborts
 * @property {Finding[]} findings
 * @property {Cause[]} causes
 * @property {Wait[]} waits
 * @property {number} coroutineWeight
 * @property {Holder[]} [holders]
 * @property {number} [otherBytes] The process's memory that is not Lua's, if that is known.
 *
 * @typedef {"nodeParent" | "nodeFunction" | "nodeLine" | "nodePaint"
 *     | "stackNode" | "stackPaint" | "groupStack" | "groupTrace" | "groupZone" | "groupAbort" | "groupIdle"
 *     | "sampleTime" | "sampleGroup" | "sampleThread" | "sampleWeight" | "sampleStretch" | "sampleInstance"
 *     | "momentStart" | "momentLength" | "momentThread" | "momentZone" | "momentParent"
 *     | "stallMoment" | "stallCause" | "stallRunning" | "stallBlocked"} ColumnName
 *
 * Nodes form a tree of frames whose root, node 0, is no frame. A stack is a leaf and what ran there. A group
 * is the samples of a stack that share a trace, a zone and an abort, which counts from 1.
 * A moment is a long stretch of work, in zone 0, or an instance of a zone. `sampleStretch`, `sampleInstance` and
 * `momentParent` count them from 1. A stall is a moment that `report --stalls` lists.
 * Times are in microseconds.
 * @typedef {Description & Record<ColumnName, Float64Array>} Profile
 */

export const profile = /** @type {Profile} */ ({});

/**
 * Undoes cli/viewer/column.c: base64, gzip, then varints of zigzag differences or of plain values.
 * @param {{ count: number, differences: boolean, data: string }} column
 */
async function decodeColumn({ count, differences, data }) {
    const text = atob(data);
    const packed = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
    const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());

    const values = new Float64Array(count);
    for (let i = 0, at = 0, previous = 0; i < count; i++) {
        let value = 0;
        for (let scale = 1, more = true; more; scale *= 128) {
            value += (bytes[at] & 127) * scale;
            more = bytes[at++] > 127;
        }
        if (differences) value = previous += value & 1 ? -(value + 1) / 2 : value / 2;
        values[i] = value;
    }
    return values;
}

export async function loadProfile() {
    const { columns, ...description } = JSON.parse(byId("profile").textContent ?? "");
    const decoded = Object.keys(columns).map(async (name) => [name, await decodeColumn(columns[name])]);
    Object.assign(profile, description, Object.fromEntries(await Promise.all(decoded)));
}

/**
 * Where a function is defined, or its library.
 * @param {ProfileFunction} subject
 */
export function placeOf(subject) {
    return subject.file < 0 ? (subject.module ?? "") : `${profile.files[subject.file].path}:${subject.line}`;
}

/**
 * A function as every report names it.
 * @param {ProfileFunction} subject
 */
export function labelOf(subject) {
    return subject.file < 0 ? subject.name : `${subject.name} (${placeOf(subject)})`;
}
