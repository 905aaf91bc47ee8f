#include "cli/annotate/annotation.h"
#include "cli/annotate/parts.h"
#include "cli/profile/late_names.h"
#include "symbolize/native/debug_info.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct native_view {
    json_t *annotation;
    struct native_module *module;
    struct debug_info *debug_info; /* may be NULL */
    const char *debug_problem;
    struct source_set sources;
    uint64_t start, size;
};

static const struct source_file *source_at(struct native_view *view, const char *path)
{
    bool is_new = false;
    struct source_file *source = source_set_at(&view->sources, key_of_text(path, 0), &is_new);
    if (is_new) {
        source_file_init_native(source, path, debug_info_time(view->debug_info));
        add_note(view->annotation, source->problem);
    }
    return source;
}

static json_t *frames_at(struct native_view *view, uint64_t address)
{
    const struct source_frame *frames = NULL;
    size_t count = view->debug_info ? debug_info_frames(view->debug_info, address, &frames) : 0;
    json_t *list = json_array();
    for (const struct source_frame *frame = frames; count--; frame++)
        json_array_append_new(list, frame_json(frame->function, frame->path, frame->line,
                                               *frame->path ? source_at(view, frame->path) : NULL));
    return list;
}

static char *target_name(const struct native_view *view, const struct disassembled_instruction *instruction)
{
    if (!instruction->target || instruction->target - view->start < view->size)
        return NULL;
    struct native_function function = native_module_function(view->module, instruction->target);
    if (!function.size)
        return NULL;
    if (function.start == instruction->target)
        return copy_text(function.name);
    return format_text("inside %s", function.name);
}

static json_t *instruction_rows(struct native_view *view, const uint8_t *code, const struct costs *costs,
                                capture_id function)
{
    struct disassembly disassembly;
    json_t *rows = json_array();
    disassembly_init(&disassembly, native_module_machine(view->module), code, code ? view->size : 0,
                     view->start);
    for (size_t i = 0; i < disassembly.instructions.count; i++) {
        const struct disassembled_instruction *instruction = &disassembly.instructions.items[i];
        struct cost cost =
            cost_of_range(costs, COST_POSITION, function, instruction->address, instruction->size);
        char *target = target_name(view, instruction);
        json_array_append_new(rows, instruction_json(instruction, instruction->address - view->start, code,
                                                     target, frames_at(view, instruction->address), &cost));
        free(target);
    }
    disassembly_deinit(&disassembly);
    return rows;
}

static void explain_gaps(const struct native_view *view, const char *path, bool has_code)
{
    char *note = NULL;
    if (native_module_origin(view->module) == MODULE_MISSING)
        note = format_text("%s is missing, or is not the file that was profiled: to see its code, put that "
                           "one back, or in a folder given with --debug-dir",
                           path);
    else if (!has_code)
        note = format_text("%s does not say where this function starts and ends", path);
    else if (view->debug_problem)
        note =
            format_text("%s has debug information, but it cannot be read (%s), so there are no source lines",
                        path, view->debug_problem);
    else if (!view->debug_info)
        note = format_text("%s has no debug information: build it with -g, or install its debug package, to "
                           "see source lines",
                           path);
    add_note(view->annotation, note);
    free(note);
}

json_t *annotate_native_function(const struct profile *profile, const struct costs *costs,
                                 capture_id function)
{
    const struct capture_function *record = &profile->catalog.functions.items[function];
    const struct capture_module *module = &profile->catalog.modules.items[record->module];
    struct cost cost = cost_of(costs, COST_FUNCTION, function, 0);
    struct debug_folders folders = {0};
    for (size_t i = 0; i < profile->selection.debug_folders.paths.count; i++)
        *ARRAY_PUSH(folders.paths) = profile->selection.debug_folders.paths.items[i];
    struct native_view view = {.annotation = new_annotation("native", record->name, &cost),
                               .module = open_captured_module(module, &folders)};
    struct native_function found = native_module_function(view.module, record->address);
    view.start = found.start;
    view.size = found.size;
    view.debug_info = debug_info_open(view.module, &view.debug_problem);
    const uint8_t *code = view.size ? native_module_bytes(view.module, view.start, view.size) : NULL;

    explain_gaps(&view, module->path, code != NULL);
    json_object_set_new(view.annotation, "module", json_string(module->path));
    set_instructions(view.annotation, instruction_rows(&view, code, costs, function));
    source_set_deinit(&view.sources);
    debug_info_close(view.debug_info);
    native_module_close(view.module);
    debug_folders_deinit(&folders);
    return view.annotation;
}
