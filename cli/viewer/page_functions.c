/* The page's functions, and the source of those that were sampled. */
#include "cli/annotate/source_file.h"
#include "cli/viewer/page_data.h"

#include <stdlib.h>
#include <string.h>

static const char NO_LUA_LABEL[] = "[host]";

struct file_list {
    json_t *files;
    struct key_table index;
};

/* A flag for each frame. The caller frees it. */
static bool *sampled_frames(const struct profile *profile)
{
    bool *frames = allocate(profile->frames.count, sizeof *frames);
    bool *seen = allocate(profile->nodes.count, sizeof *seen);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        for (uint32_t node = profile->stacks.items[i].node; !seen[node];
             node = profile->nodes.items[node].parent)
            seen[node] = frames[profile->nodes.items[node].frame] = true;
    }
    free(seen);
    return frames;
}

static json_t *file_json(const struct profile *profile, const struct capture_function *function)
{
    struct source_file file;
    source_file_init(&file, profile, function);
    json_t *lines = json_array();
    for (size_t i = 0; i < file.lines.count; i++)
        json_array_append_new(lines, json_string(file.lines.items[i]));
    json_t *json = json_pack("{ss so ss*}", "path", function->file, "lines", lines, "problem", file.problem);
    source_file_deinit(&file);
    return json;
}

/* A file that changed during the run, or between captures, is there once for each of its texts. */
static json_int_t file_index(struct file_list *list, const struct profile *profile,
                             const struct capture_function *function)
{
    uint32_t *place = key_table_at(&list->index, key_of_text(function->file, function->source));
    if (!*place) {
        json_array_append_new(list->files, file_json(profile, function));
        *place = (uint32_t)json_array_size(list->files);
    }
    return *place - 1;
}

static json_t *function_json(const struct profile *profile, const struct profile_frame *frame,
                             struct file_list *list)
{
    const struct capture_function *function = &profile->catalog.functions.items[frame->function];
    bool is_lua = frame->kind == CAPTURE_FUNCTION_LUA, is_native = frame->kind == CAPTURE_FUNCTION_NATIVE;
    return json_pack("{ss sb sb sI sI ss*}", "name", frame->name, "native", is_native, "calledFromLua",
                     (function->flags & CAPTURE_FUNCTION_CALLED_FROM_LUA) != 0, "file",
                     is_lua ? file_index(list, profile, function) : -1, "line", (json_int_t)frame->line,
                     "module", is_native ? frame->file : NULL);
}

void page_add_functions(json_t *page, const struct profile *profile)
{
    const struct profile_frame no_lua = {.name = (char *)NO_LUA_LABEL, .kind = CAPTURE_FUNCTION_MARKER};
    const struct profile_frame unsampled = {.name = "", .kind = CAPTURE_FUNCTION_MARKER};
    struct file_list list = {.files = json_array()};
    bool *sampled = sampled_frames(profile);
    json_t *functions = json_array();
    size_t no_lua_index = profile->frames.count;
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = sampled[i] ? &profile->frames.items[i] : &unsampled;
        json_array_append_new(functions, function_json(profile, frame, &list));
        if (strcmp(frame->name, NO_LUA_LABEL) == 0)
            no_lua_index = i;
    }
    json_array_append_new(functions, function_json(profile, &no_lua, &list));
    json_object_update_new(page, json_pack("{so so sI}", "functions", functions, "files", list.files, "noLua",
                                           (json_int_t)no_lua_index));
    key_table_deinit(&list.index);
    free(sampled);
}
