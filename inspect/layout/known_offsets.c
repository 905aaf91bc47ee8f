/* Offsets that are the same in every known build, or that follow from those in the interpreter's code. */
#include "contract/vm_state.h"
#include "inspect/layout/survey.h"

enum {
    NODE_SIZE = 24,
    STRING_STATE_SIZE = 32
};

static int32_t aligned(int32_t offset, int32_t alignment)
{
    return (offset + alignment - 1) / alignment * alignment;
}

/* In such a build, only three bytes of flags and the interning state lie between hookmask and vmstate. */
bool has_string_ids(const struct vm_layout *layout)
{
    return layout->global.vm_state == aligned(layout->global.hook_mask + 3, 8) + STRING_STATE_SIZE;
}

static bool mentions(const struct survey *survey, const char *text)
{
    struct image_query query = {.bytes = text, .size = strlen(text) + 1};
    return image_search(survey->module, &query) != NULL;
}

static void know_threads(const struct survey *survey, struct vm_layout *layout)
{
    bool gc64 = layout->gc64;
    layout->object.type = reference_size(layout) + 1;
    layout->thread.status = reference_size(layout) + 3;
    layout->thread.base = gc64 ? 32 : 16;
    layout->thread.top = layout->thread.base + 8;
    layout->thread.max_stack = layout->thread.top + 8;
    layout->thread.stack = layout->thread.max_stack + reference_size(layout);
    layout->thread.environment = layout->thread.stack + 2 * reference_size(layout);
    layout->thread.size = gc64 ? 96 : 64;
    /* OpenResty appends a pointer for each of these modules. */
    if (survey->is_openresty)
        layout->thread.size += 8 * (mentions(survey, "thread.exdata") + mentions(survey, "thread.exdata2"));
}

/* Since the strings have ids: vmstate, mainthref, tmpbuf, two values, a node, registrytv, [vmthref,] uvhead,
 * hookcount. tmpbuf grew in 2021, and vmthref came in 2025. */
static int32_t find_recent_registry(const struct vm_layout *layout, int32_t hook_count)
{
    int32_t before_upvalue = hook_count - (layout->gc64 ? 48 : 24) - VALUE_SIZE;
    int32_t buffer = aligned(layout->global.main_thread + reference_size(layout), 8);
    for (int32_t buffer_size = 32; buffer_size >= 16; buffer_size -= 16) {
        int32_t registry = buffer + buffer_size + 2 * VALUE_SIZE + NODE_SIZE;
        if (registry == before_upvalue || registry == before_upvalue - 8)
            return registry;
    }
    return LAYOUT_ABSENT;
}

static void know_global_state(const struct landmarks *landmarks, struct vm_layout *layout)
{
    int32_t reference = reference_size(layout);
    if (has_string_ids(layout)) {
        layout->global.main_thread = aligned(layout->global.vm_state + 4, reference);
        layout->global.registry = find_recent_registry(layout, landmarks->hook_count);
    } else if (layout->global.hook_mask != LAYOUT_ABSENT) {
        /* Three bytes of flags, in Tarantool then hookcount, mainthref, registrytv. */
        int32_t next = layout->global.hook_mask + 3;
        layout->global.main_thread = aligned(next == landmarks->hook_count ? next + 4 : next, reference);
        layout->global.registry = aligned(layout->global.main_thread + reference, VALUE_SIZE);
    }
    if (landmarks->gc_total != LAYOUT_ABSENT) {
        int32_t after_threshold = 2 * landmarks->gc_threshold - landmarks->gc_total;
        layout->global.allocator = landmarks->gc_total - 2 * (int32_t)sizeof(void *);
        layout->global.gc_state = after_threshold + 1;
        layout->global.gc_root = after_threshold + 8;
    }
}

static void know_states(const struct survey *survey, struct vm_layout *layout)
{
    static const uint8_t upstream[] = {VM_STATE_INTERPRETER, VM_STATE_C,      VM_STATE_GC,
                                       VM_STATE_EXIT,        VM_STATE_RECORD, VM_STATE_OPTIMIZE,
                                       VM_STATE_ASSEMBLE};
    memset(layout->states, VM_STATE_INTERPRETER, sizeof layout->states);
    memcpy(layout->states + (survey->has_function_states ? 2 : 0), upstream, sizeof upstream);
    if (survey->has_function_states)
        layout->states[2] = VM_STATE_BUILTIN;
}

static void know_functions(struct vm_layout *layout)
{
    int32_t reference = reference_size(layout);
    layout->function.builtin_id = reference + 2;
    layout->function.upvalue_count = reference + 3;
    layout->function.bytecode = 4 * reference;
    layout->function.upvalues = 5 * reference;
    layout->function.c_function = aligned(5 * reference, 8);
    layout->function.c_upvalues = layout->function.c_function + 8;
    layout->upvalue.value = 4 * reference;
}

static void know_prototypes(const struct landmarks *landmarks, struct vm_layout *layout)
{
    int32_t reference = reference_size(layout);
    layout->prototype.parameter_count = reference + 2;
    layout->prototype.frame_size = reference + 3;
    layout->prototype.bytecode_count = reference + 4;
    layout->prototype.constants = 4 * reference;
    layout->prototype.upvalue_refs = 5 * reference;
    layout->prototype.object_count = 6 * reference;
    layout->prototype.number_count = layout->prototype.object_count + 4;
    layout->prototype.total_size = layout->prototype.object_count + 8;
    layout->prototype.upvalue_count = layout->prototype.object_count + 12;
    layout->prototype.flags = layout->prototype.object_count + 13;
    layout->prototype.chunk_name = layout->prototype.object_count + 16;
    layout->prototype.first_line = layout->prototype.chunk_name + reference;
    layout->prototype.line_count = layout->prototype.first_line + 4;
    layout->prototype.line_info = layout->prototype.first_line + 8;
    layout->prototype.upvalue_info = layout->prototype.line_info + reference;
    layout->prototype.variable_info = layout->prototype.line_info + 2 * reference;
    if (landmarks->constants_from_bytecode != LAYOUT_ABSENT)
        layout->prototype.size = layout->prototype.constants - landmarks->constants_from_bytecode - 4;
    /* A fork has added a field, and may have put it anywhere. */
    if (layout->prototype.size != layout->prototype.variable_info + reference)
        layout->prototype.chunk_name = LAYOUT_ABSENT;
}

static void know_strings(struct vm_layout *layout)
{
    layout->string.id = reference_size(layout) + 4;
    layout->string.hash = layout->string.id + (has_string_ids(layout) ? 4 : 0);
    layout->string.length = layout->string.hash + 4;
    layout->string.size = aligned(layout->string.length + 4, reference_size(layout));
}

static void know_tables(struct vm_layout *layout)
{
    int32_t reference = reference_size(layout);
    layout->table.array = 2 * reference;
    layout->table.metatable = 4 * reference;
    layout->table.nodes = 5 * reference;
    layout->table.array_size = 6 * reference;
    layout->table.hash_mask = 6 * reference + 4;
    layout->table.node_size = NODE_SIZE;
    layout->table.node_key = VALUE_SIZE;
    layout->table.node_next = 2 * VALUE_SIZE;
}

void apply_known_offsets(struct survey *survey)
{
    struct vm_layout *layout = &survey->description->layout;
    know_threads(survey, layout);
    know_global_state(&survey->landmarks, layout);
    know_states(survey, layout);
    know_functions(layout);
    know_prototypes(&survey->landmarks, layout);
    know_strings(layout);
    know_tables(layout);
}
