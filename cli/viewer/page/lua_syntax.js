// Enough of Lua's grammar to colour it.

const LUA_KEYWORDS =
    "and|break|do|else|elseif|end|false|for|function|goto|if|in|local|nil|not|or|repeat|return|then|true|until|while";

const LUA_TOKEN = new RegExp(
    [
        String.raw`(?<comment>--\[(?<level>=*)\[[^]*?(?:\]\k<level>\]|$)|--.*)`,
        String.raw`(?<string>\[(?<depth>=*)\[[^]*?(?:\]\k<depth>\]|$)|"(?:\\[^]|[^"\\\n])*"|'(?:\\[^]|[^'\\\n])*')`,
        String.raw`(?<keyword>(?:${LUA_KEYWORDS})\b)`,
        String.raw`(?<literal>\d[\w.]*)`,
        String.raw`\w+|\s+|[^]`,
    ].join("|"),
    "g",
);

/**
 * The tokens of each line.
 * @param {string} source
 */
export function highlightLua(source) {
    /** @type {{ kind: string, text: string }[][]} */
    const lines = [[]];
    for (const match of source.matchAll(LUA_TOKEN)) {
        const kind = ["comment", "string", "keyword", "literal"].find((name) => match.groups?.[name]) ?? "";
        match[0].split("\n").forEach((text, index) => {
            if (index) lines.push([]);
            const line = lines[lines.length - 1];
            const last = line.at(-1);
            if (last?.kind === kind) last.text += text;
            else line.push({ kind, text });
        });
    }
    return lines;
}
