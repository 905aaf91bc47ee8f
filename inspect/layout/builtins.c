/* Reads the builtins' names from the scripts by which LuaJIT registers its libraries:
 *
 *   script = first-id first-assembly-slot table-size item* END
 *   item   = kind+length name    below 0xc0: a builtin, which takes the next id
 *          | SKIP_ID             a builtin that is in no table
 *          | 0xc0+length text
 *          | LUA length name prototype
 *          | NUMBER 8-bytes | COPY slot | SET | LAST_CLOSURE
 */
#include <stdio.h>

#include "inspect/layout/survey.h"

enum {
    TAG_LENGTH_MASK = 0x3f,
    TAG_TEXT = 0xc0,
    TAG_LUA = 0xf9,
    TAG_NUMBER = 0xfb,
    TAG_COPY = 0xfc,
    TAG_SKIP_ID = 0xfe,
    TAG_END = 0xff,
    SCRIPT_HEADER_SIZE = 3,
    MAX_SCRIPT_SIZE = 1024,
    FIRST_BUILTIN_ID = 2,
};

struct library {
    const char *prefix;
    const char *item; /* whole items that only this library's script has */
    bool required;
};

static const struct library libraries[] = {
    {"", "\016collectgarbage", true},
    {"coroutine.", "\006status\007running", true},
    {"math.", "\103abs\205floor", true},
    {"bit.", "\105tobit\104bnot", true},
    {"string.", "\104byte\104char", true},
    {"table.", "\004maxn\006insert", true},
    {"file:", "\004seek\007setvbuf", false},
    {"io.", "\004open\005popen", false},
    {"os.", "\007execute\006remove", false},
    {"debug.", "\013getregistry", false},
    {"jit.", "\002on\003off", false},
    {"jit.util.", "\010funcinfo", false},
    {"jit.profile.", "\004stop\011dumpstack", false},
    {"cdata.", "\004__le\010__concat", false},
    {"clib.", "\012__newindex\004__gc", false},
    {"callback:", "\004free\003set", false},
    {"ffi.", "\004cdef\003new", false},
    {"buffer:", "\004free\005reset", false},
    {"buffer.", "\003new\006encode", false},
    {"misc.", "\012getmetrics", false},
};

/* Builtins that no script names, by their distance from one that it does. */
static const struct {
    const char *name, *neighbour;
    int distance;
} unlisted[] = {
    {"ipairs_aux", "ipairs", -1},
    {"coroutine.wrap_aux", "coroutine.wrap", -1},
    {"string.gmatch_aux", "string.gmatch", -1},
    {"table.new", "file:close", -2},
    {"table.clear", "file:close", -1},
    {"jit.opt.start", "jit.util.ircalladdr", 1},
};

struct script {
    struct span rest;
    const uint8_t *landmark; /* an item must start here */
    const char *prefix;
    struct vm_description *description; /* NULL to check the script only */
};

static bool skip(struct span *rest, size_t size)
{
    if (size > span_size(*rest))
        return false;
    rest->start += size;
    return true;
}

/* A ULEB128. At the end of the bytes it gives 0, and the caller then finds no END. */
static size_t take_number(struct span *rest)
{
    size_t value = 0;
    for (unsigned shift = 0; rest->start < rest->end && shift < 35; shift += 7) {
        uint8_t byte = *rest->start++;
        value |= (size_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* A function written in Lua, as stripped bytecode. Its constants are numbers and strings. */
static bool skip_lua_function(struct span *rest)
{
    enum {
        FIRST_STRING_TYPE = 5
    };
    if (!skip(rest, take_number(rest)) || !skip(rest, 3))
        return false;
    size_t upvalues = take_number(rest);
    size_t strings = take_number(rest);
    size_t numbers = take_number(rest);
    if (numbers > MAX_SCRIPT_SIZE || !skip(rest, 4 * take_number(rest) + 2 * upvalues))
        return false;
    for (; strings > 0; strings--)
        if (!skip(rest, take_number(rest) - FIRST_STRING_TYPE))
            return false;
    for (; numbers > 0; numbers--)
        if (take_number(rest) & 1)
            take_number(rest);
    return true;
}

static bool is_name_letter(uint8_t byte)
{
    return byte == '_' || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

static bool take_text(struct span *rest, size_t length, bool is_name)
{
    const uint8_t *text = rest->start;
    if (!skip(rest, length))
        return false;
    for (size_t i = 0; i < length; i++) {
        bool is_digit = text[i] >= '0' && text[i] <= '9';
        if (is_name ? !is_name_letter(text[i]) && !(is_digit && i > 0) : text[i] < ' ' || text[i] > '~')
            return false;
    }
    return true;
}

static bool take_item(struct script *script, uint8_t tag, unsigned *id)
{
    int length = tag & TAG_LENGTH_MASK;
    if (tag < TAG_TEXT) {
        const char *name = (const char *)script->rest.start;
        if (*id >= VM_MAX_BUILTINS || !take_text(&script->rest, (size_t)length, true))
            return false;
        if (script->description && length > 0)
            (void)snprintf(script->description->builtin_names[*id],
                           sizeof *script->description->builtin_names, "%s%.*s", script->prefix, length,
                           name);
        ++*id;
        return true;
    }
    if (tag < TAG_LUA)
        return take_text(&script->rest, (size_t)length, false);
    if (tag == TAG_LUA)
        return skip_lua_function(&script->rest);
    if (tag == TAG_NUMBER || tag == TAG_COPY)
        return skip(&script->rest, tag == TAG_NUMBER ? sizeof(double) : 1);
    *id += tag == TAG_SKIP_ID;
    return true;
}

static bool run_script(struct script script)
{
    unsigned id = *script.rest.start;
    bool met_landmark = false;
    /* Padding would parse as unnamed builtins, but no script starts with one. */
    if (id < FIRST_BUILTIN_ID || !skip(&script.rest, SCRIPT_HEADER_SIZE) ||
        (*script.rest.start < TAG_TEXT && !(*script.rest.start & TAG_LENGTH_MASK)))
        return false;
    while (script.rest.start < script.rest.end) {
        met_landmark |= script.rest.start == script.landmark;
        uint8_t tag = *script.rest.start++;
        if (tag == TAG_END)
            return met_landmark;
        if (!take_item(&script, tag, &id))
            return false;
    }
    return false;
}

/* Parsing succeeds from any item, with the three bytes before it as a header. The earliest match is
 * the real start. */
static bool accept_script(const uint8_t *found, struct span segment, void *context)
{
    const struct script *wanted = context;
    struct script trial = {.rest = segment, .landmark = found, .prefix = wanted->prefix};
    if (found - segment.start > MAX_SCRIPT_SIZE)
        trial.rest.start = found - MAX_SCRIPT_SIZE;
    if (segment.end - found > MAX_SCRIPT_SIZE)
        trial.rest.end = found + MAX_SCRIPT_SIZE;
    for (; found - trial.rest.start >= SCRIPT_HEADER_SIZE; trial.rest.start++) {
        if (run_script(trial)) {
            trial.description = wanted->description;
            return run_script(trial);
        }
    }
    return false;
}

int find_builtin(const struct vm_description *description, const char *name)
{
    for (int id = FIRST_BUILTIN_ID; id < VM_MAX_BUILTINS; id++)
        if (strcmp(description->builtin_names[id], name) == 0)
            return id;
    return 0;
}

static void name_unlisted(struct vm_description *description)
{
    for (size_t i = 0; i < sizeof unlisted / sizeof *unlisted; i++) {
        int neighbour = find_builtin(description, unlisted[i].neighbour);
        int id = neighbour + unlisted[i].distance;
        if (neighbour && id >= FIRST_BUILTIN_ID && id < VM_MAX_BUILTINS && !description->builtin_names[id][0])
            (void)snprintf(description->builtin_names[id], sizeof *description->builtin_names, "%s",
                           unlisted[i].name);
    }
}

void read_builtins(struct survey *survey)
{
    struct vm_description *description = survey->description;
    const uint8_t *anchor = survey->constants;
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        const struct library *library = &libraries[i];
        struct script script = {.prefix = library->prefix, .description = description};
        struct image_query query = {library->item, strlen(library->item), accept_script, &script};
        const uint8_t *found = image_search_near(survey->module, anchor, SAME_LIBRARY_REACH, &query);
        if (!found && library->required)
            found = image_search(survey->module, &query);
        if (found)
            anchor = found;
        else if (library->required)
            survey_doubt(survey, VM_FEATURE_BUILTIN_NAMES, "the tables of the standard libraries");
    }
    name_unlisted(description);
    description->layout.has_ffi = find_builtin(description, "ffi.cdef") != 0;
    survey->has_profiler = find_builtin(description, "jit.profile.start") != 0;
    survey->is_openresty = find_builtin(description, "jit.prngstate") != 0;
    survey->is_tarantool = survey->has_function_states || find_builtin(description, "misc.getmetrics") != 0;
}
