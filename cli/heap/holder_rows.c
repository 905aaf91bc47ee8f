#include "cli/heap/holder_rows.h"

#include <stdlib.h>
#include <string.h>

typedef ARRAY(const struct profile_frame *) frame_list;

static bool is_field(const struct profile_frame *frame)
{
    return frame->kind == CAPTURE_FUNCTION_MARKER && *frame->label != '[' && !strchr(frame->label, ' ');
}

/* A path in Lua's syntax, where it has one: "shop.cache[*].items", "shop > M.add > upvalue carts".
 * The steps come last one first. */
static char *short_name(const frame_list *frames)
{
    char *name = copy_text("");
    for (size_t i = frames->count; i-- > 0;) {
        const struct profile_frame *frame = frames->items[i];
        const char *label = *frame->name == '<' ? frame->label : frame->name;
        const char *separator = !*name || frames->items[i + 1]->is_split ? (*name ? " " : "")
                                : strcmp(label, "[*]") == 0              ? ""
                                : is_field(frame)                        ? "."
                                                                         : " > ";
        if (strcmp(label, "[registry]") == 0 && i > 0 && strcmp(frames->items[i - 1]->label, "_LOADED") == 0)
            label = --i > 0 ? frames->items[--i]->name : "package.loaded";
        else if (strcmp(label, "[globals]") == 0)
            label = "_G";
        char *longer = format_text("%s%s%s", name, separator, label);
        free(name);
        name = longer;
    }
    return name;
}

static json_t *name_of_stack(const struct profile *profile, capture_id stack)
{
    const struct catalog *catalog = &profile->catalog;
    frame_list frames = {0};
    for (; stack; stack = catalog->stacks.items[stack].caller) {
        capture_id function = catalog->locations.items[catalog->stacks.items[stack].location].function;
        *ARRAY_PUSH(frames) = &profile->frames.items[profile_frame_of(profile, function)];
    }
    char *name = short_name(&frames);
    json_t *text = json_string(*name ? name : "another path");
    free(name);
    free(frames.items);
    return text;
}

static bool is_mostly_shared(const struct path_facts *facts)
{
    return facts->shared_count && facts->shared_count >= facts->count - facts->count / 2;
}

static void set_other_holders(json_t *row, const struct holders *holders, uint32_t holder, size_t side)
{
    const struct holder_path *paths = holders->paths.items;
    const struct path_facts *facts = &paths[holder].sides[side];
    const struct profile *profile = holders->profiles[side];
    json_t *own = json_null(), *of_entries = json_null();
    if (paths[holder].parent && is_mostly_shared(facts))
        own = name_of_stack(profile, facts->other_holder);
    for (uint32_t at = facts->heaviest; at && !paths[at].is_holder && paths[holder].parent;
         at = paths[at].sides[side].heaviest) {
        const struct path_facts *below = &paths[at].sides[side];
        if (below->total_bytes < facts->bytes / 3)
            break;
        if (is_mostly_shared(below)) {
            of_entries = name_of_stack(profile, below->other_holder);
            break;
        }
    }
    json_object_set_new(row, "also_held_by", own);
    json_object_set_new(row, "entries_also_held_by", of_entries);
}

json_t *holder_row(const struct holders *holders, uint32_t holder, size_t side)
{
    const struct holder_path *paths = holders->paths.items, *place = NULL;
    frame_list frames = {0};
    json_t *labels = json_array();
    for (uint32_t at = holder; at; at = paths[at].parent) {
        *ARRAY_PUSH(frames) = paths[at].frame;
        json_array_insert_new(labels, 0, json_string(paths[at].frame->label));
        place = !place && paths[at].file ? &paths[at] : place;
    }
    char *name = short_name(&frames);
    json_t *row = json_pack("{s:s, s:o, s:s, s:o, s:b}", "name", name, "path", labels, "file",
                            place ? place->file : "", "line", place ? json_count(place->line) : json_null(),
                            "is_rest", paths[holder].has_holder_below);
    set_other_holders(row, holders, holder, side);
    free(name);
    free(frames.items);
    return row;
}

void holder_cells(struct table *table, const json_t *row, size_t column)
{
    const char *file = row_text(row, "file"), *slash = strrchr(file, '/');
    if (slash && strcmp(slash, "/init.lua") == 0)
        slash = memrchr(file, '/', (size_t)(slash - file));
    table_cell(table, STYLE_PLAIN, "%s%s", row_text(row, "name"),
               row_flag(row, "is_rest") ? " (the rest)" : "");
    if (*file)
        table_cell(table, STYLE_DIM, "%s:%u", slash ? slash + 1 : file, (unsigned)row_count(row, "line"));
    else
        table_text(table, "");
    const char *own = row_text(row, "also_held_by"), *of_entries = row_text(row, "entries_also_held_by");
    if (!*own && !*of_entries)
        return;
    char *note = format_text("%s%s%s%s%s", *own ? "also held by " : "", own, *own && *of_entries ? "; " : "",
                             *of_entries ? "its contents are also held by " : "", of_entries);
    table_note(table, column, note);
    free(note);
}
