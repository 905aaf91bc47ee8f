#include "cli/report/paint.h"

#include "contract/frame.h"

#include <stdlib.h>
#include <string.h>

/* The colours are those of the light theme in cli/viewer/page/theme.css. */
const struct paint_style paint_styles[PAINT_COUNT] = {
    [PAINT_COMPILED] = {"Compiled", 0x7fd6a4, "green"},
    [PAINT_INTERPRETED] = {"Interpreted", 0xfbc764, "yellow"},
    [PAINT_BUILTIN] = {"Builtin", 0xc9b2f5, "purple"},
    [PAINT_C] = {"C", 0x8dc2f5, "blue"},
    [PAINT_GC] = {"GC", 0xf7978f, "red"},
    [PAINT_COMPILER] = {"JIT compiler", 0xee9fd6, "magenta"},
    [PAINT_EXIT] = {"Trace exit", 0xcfd46a, "orange"},
    [PAINT_HOST] = {"Host", 0xc6cfdb, "lightblue"},
    [PAINT_WAITING] = {"Waiting", 0xbfe6ea, "transparent"},
    [PAINT_SUSPENDED] = {"Coroutine waiting", 0xe0c3a0, "brown"},
    [PAINT_LABEL] = {"Other", 0xe4e6ea, "grey"},
};

static enum paint paint_of_state(enum vm_state state, bool off_cpu)
{
    static const enum paint paints[VM_STATE_COUNT] = {
        [VM_STATE_TRACE] = PAINT_COMPILED,
        [VM_STATE_INTERPRETER] = PAINT_INTERPRETED,
        [VM_STATE_BUILTIN] = PAINT_BUILTIN,
        [VM_STATE_C] = PAINT_C,
        [VM_STATE_GC] = PAINT_GC,
        [VM_STATE_EXIT] = PAINT_EXIT,
        [VM_STATE_RECORD] = PAINT_COMPILER,
        [VM_STATE_OPTIMIZE] = PAINT_COMPILER,
        [VM_STATE_ASSEMBLE] = PAINT_COMPILER,
        [VM_STATE_HOST] = PAINT_HOST,
    };
    return off_cpu ? PAINT_WAITING : paints[state];
}

enum paint paint_of_sample(const struct capture_sample *sample)
{
    if (sample->flags & CAPTURE_SAMPLE_COROUTINE)
        return PAINT_SUSPENDED;
    return paint_of_state(sample->state, sample->flags & CAPTURE_SAMPLE_OFF_CPU);
}

static enum paint paint_of_marker(const char *label)
{
    if (strcmp(label, frame_marker_name(MARKER_GC)) == 0)
        return PAINT_GC;
    if (strcmp(label, frame_marker_name(MARKER_JIT_COMPILER)) == 0)
        return PAINT_COMPILER;
    return strcmp(label, frame_marker_name(MARKER_TRACE_EXIT)) == 0 ? PAINT_EXIT : PAINT_LABEL;
}

/* Native code works for what is below it: the host, a builtin, the collector. Where that is Lua, the VM's own
 * helpers count as that Lua, as they do in a sample's state. */
static enum paint paint_of_native(const struct catalog *catalog, capture_id id, enum paint below)
{
    const struct capture_function *function = &catalog->functions.items[id];
    bool is_helper = catalog->modules.items[function->module].holds_vm &&
                     !(function->flags & CAPTURE_FUNCTION_CALLED_FROM_LUA);
    return (below == PAINT_COMPILED || below == PAINT_INTERPRETED) && !is_helper ? PAINT_C : below;
}

static enum paint paint_of_node(const struct profile *profile, const struct profile_node *node,
                                enum paint below)
{
    const struct profile_frame *frame = &profile->frames.items[node->frame];
    switch (frame->kind) {
    case CAPTURE_FUNCTION_LUA:
        return node->compiled ? PAINT_COMPILED : PAINT_INTERPRETED;
    case CAPTURE_FUNCTION_BUILTIN:
        return PAINT_BUILTIN;
    case CAPTURE_FUNCTION_NATIVE:
        return paint_of_native(&profile->catalog, frame->function, below);
    case CAPTURE_FUNCTION_MARKER:
        return frame->is_split ? PAINT_LABEL : paint_of_marker(frame->label);
    default:
        return PAINT_LABEL;
    }
}

uint8_t *paint_nodes(const struct profile *profile)
{
    uint8_t *paints = allocate(profile->nodes.count, 1);
    uint8_t *code_paints = allocate(profile->nodes.count, 1); /* the same, with labels passed over */
    paints[0] = PAINT_LABEL;
    code_paints[0] = PAINT_HOST;
    for (size_t i = 1; i < profile->nodes.count; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        paints[i] = (uint8_t)paint_of_node(profile, node, code_paints[node->parent]);
        code_paints[i] = paints[i] == PAINT_LABEL ? code_paints[node->parent] : paints[i];
        /* The interpreter makes an FFI call through this builtin. */
        if (paints[i] == PAINT_BUILTIN &&
            strcmp(profile->frames.items[node->frame].label, "cdata.__call") == 0)
            code_paints[i] = PAINT_C;
    }
    free(code_paints);
    return paints;
}
