// In a heap nothing runs, so the colours stand for the types of object that paths end in.
import { PAINTS } from "./paint.js";
import { profile } from "./profile.js";

/** Each type, and the colour that it borrows. */
const TYPES = [
    ["table", "c"],
    ["string", "compiled"],
    ["function", "interpreted"],
    ["upvalue", "exit"],
    ["prototype", "builtin"],
    ["thread", "suspended"],
    ["userdata", "gc"],
    ["cdata", "compiler"],
    ["trace", "waiting"],
];

export function paintByType() {
    const { functions, nodeFunction, nodePaint, stackNode, stackPaint } = profile;
    const other = PAINTS.length - 1;
    TYPES.forEach(([type, key], paint) => (PAINTS[paint] = { key, name: type, meaning: `Objects of type ${type}` }));
    PAINTS[other] = { key: "host", name: "other", meaning: "The VM's own memory, and other objects" };
    const paints = new Map(TYPES.map(([type], paint) => [type, paint]));
    nodePaint.fill(other);
    stackNode.forEach((node, stack) => {
        const type = /^\[([^:\]]*)/.exec(functions[nodeFunction[node]].name)?.[1];
        stackPaint[stack] = nodePaint[node] = paints.get(type ?? "") ?? other;
    });
}
