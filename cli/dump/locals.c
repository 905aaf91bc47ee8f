#include "cli/dump/locals.h"

#include "base/allocate.h"
#include "cli/dump/value_text.h"
#include "cli/terminal/text.h"
#include "inspect/encode/prototype_record.h"
#include "symbolize/lua/prototype.h"
#include "symbolize/vm/thread_frames.h"

enum {
    PROTOTYPE_ROOM = 1 << 20
};

static uint32_t next_lua_frame(const struct stack *stack, uint32_t index)
{
    while (index < stack->count && stack->frames[index].kind != FRAME_LUA)
        index++;
    return index;
}

/* Returns the index after the frames that lie on this Lua stack,
 * or 0 unless they are all as they were walked. */
static uint32_t match_frames(struct thread_frames frames, const struct stack *stack, uint32_t index,
                             vm_address *bases)
{
    for (struct frame frame; thread_frames_next(&frames, &frame);) {
        if (frame.kind != FRAME_LUA)
            continue;
        index = next_lua_frame(stack, index);
        if (index == stack->count || frame.address != stack->frames[index].address ||
            (frame.position != POSITION_UNKNOWN && frame.position != stack->frames[index].position))
            return 0;
        bases[index++] = frames.position.base;
    }
    return frames.is_broken ? 0 : index;
}

/* A vararg function runs in a second frame, above its arguments. */
static bool is_frame_of(struct reader *reader, const struct vm_layout *layout, vm_address base,
                        struct frame frame)
{
    struct lua_position position = lua_frame_at(reader, layout, base);
    if (untag(position.function) != frame.address)
        return false;
    uint8_t flags =
        read_u8(reader, member(function_prototype(reader, layout, frame.address), layout->prototype.flags));
    return !(flags & PROTOTYPE_VARARG) || (position.link & LUA_FRAME_TYPE_MASK) == LUA_FRAME_VARARG;
}

/* The walker does not keep the bases, so find them again: only one frame on a Lua stack has exactly
 * the walked callers. */
static uint32_t find_in_thread(struct reader *reader, const struct stack *stack, vm_address thread,
                               uint32_t index, vm_address *bases)
{
    const struct vm_layout *layout = stack->build->layout;
    vm_address slots = read_ref(reader, layout, member(thread, layout->thread.stack));
    vm_address limit = read_ref(reader, layout, member(thread, layout->thread.max_stack));
    vm_address tried[STACK_MAX_FRAMES];
    uint32_t end = index;
    for (vm_address base = slots; base <= limit && base - slots < MAX_LUA_STACK_SIZE; base += VALUE_SIZE) {
        if (!is_frame_of(reader, layout, base, stack->frames[index]))
            continue;
        memset(tried, 0, stack->count * sizeof *tried);
        uint32_t matched =
            match_frames(thread_frames_from(reader, layout, thread, slots, base), stack, index, tried);
        /* In a recursion, the frames further out match too, but are fewer. */
        if (matched > end) {
            end = matched;
            memcpy(bases + index, tried + index, (end - index) * sizeof *tried);
        }
    }
    return end;
}

void find_frame_bases(struct reader *reader, const struct stack *stack, vm_address bases[STACK_MAX_FRAMES])
{
    memset(bases, 0, stack->count * sizeof *bases);
    /* With frames missing, a recursion's frame could be taken for another. */
    for (uint32_t i = 0; i < stack->count; i++)
        if (stack->dropped ||
            (stack->frames[i].kind == FRAME_UNKNOWN && stack->frames[i].position == UNKNOWN_LUA_FRAME))
            return;
    uint32_t index = next_lua_frame(stack, 0);
    for (uint32_t i = 0; i < stack->thread_count && index < stack->count; i++)
        index = next_lua_frame(stack, find_in_thread(reader, stack, stack->threads[i], index, bases));
}

static struct prototype *prototype_of(struct reader *reader, const struct vm_description *description,
                                      vm_address closure)
{
    const struct vm_layout *layout = &description->layout;
    struct opcode_map opcodes;
    opcode_map_init(&opcodes, description);
    struct record_prototype *record = reallocate(NULL, 1, PROTOTYPE_ROOM);
    uint32_t size =
        encode_prototype(reader, layout, function_prototype(reader, layout, closure), record, PROTOTYPE_ROOM);
    struct prototype *prototype = size ? prototype_decode(record, size, layout, &opcodes) : NULL;
    free(record);
    return prototype;
}

static void add_variable(json_t *locals, struct reader *reader, const struct vm_layout *layout,
                         vm_address base, const struct prototype *prototype, uint32_t slot, uint32_t position)
{
    const char *name = prototype_local_name(prototype, slot, position);
    bool is_argument = slot < prototype->shape.parameter_count;
    uint64_t value;
    if ((!name && !is_argument) ||
        !reader_copy(reader, base + (vm_address)slot * VALUE_SIZE, &value, sizeof value))
        return;
    char *shown = name ? printable_text(name, strlen(name)) : format_text("(argument %u)", slot + 1);
    char *text = value_text(reader, layout, value);
    json_array_append_new(locals, json_pack("{s:s, s:b, s:s, s:s}", "name", shown, "argument", is_argument,
                                            "type", value_type_name(layout, value), "value", text));
    free(text);
    free(shown);
}

json_t *read_locals(struct reader *reader, const struct stack *stack, const vm_address *bases,
                    const struct vm_description *description)
{
    json_t *frames = json_array();
    for (uint32_t i = next_lua_frame(stack, 0); i < stack->count; i = next_lua_frame(stack, i + 1)) {
        const struct frame *frame = &stack->frames[i];
        /* At a function's header its missing arguments have yet to be cleared. */
        bool is_known = bases[i] && frame->position && frame->position != POSITION_UNKNOWN;
        struct prototype *prototype = is_known ? prototype_of(reader, description, frame->address) : NULL;
        json_t *locals = prototype ? json_array() : json_null();
        for (uint32_t slot = 0; prototype && slot < prototype->shape.frame_size; slot++)
            add_variable(locals, reader, &description->layout, bases[i], prototype, slot, frame->position);
        json_array_append_new(frames, locals);
        prototype_release(prototype);
    }
    return frames;
}

/* A tail call puts the callee's arguments in the same stack slots. */
static bool may_change(const struct prototype *prototype, uint32_t slot, bool stays_in_loop)
{
    for (uint32_t i = 1; i < prototype->shape.bytecode_count; i++) {
        struct instruction instruction = prototype->code[i];
        if ((opcode_sets_a(instruction.opcode) && instruction.a == slot) ||
            (instruction.opcode == OP_KNIL && instruction.a <= slot) ||
            (opcode_is_tail_call(instruction.opcode) && !stays_in_loop))
            return true;
    }
    return false;
}

json_t *read_trace_arguments(struct reader *reader, const struct stack *stack,
                             const struct vm_description *description, uint32_t *defined_at)
{
    const struct vm_layout *layout = &description->layout;
    uint32_t index = 0;
    while (index < stack->count && stack->frames[index].kind != FRAME_TRACE)
        index++;
    if (index == stack->count)
        return NULL;
    vm_address trace = stack->frames[index].address,
               base = read_ref(reader, layout, member(stack->global, layout->global.jit_base));
    struct prototype *prototype =
        prototype_of(reader, description, untag(lua_frame_at(reader, layout, base).function));
    bool stays_in_loop =
        prototype && !read_u16(reader, member(trace, layout->trace.root)) &&
        read_u32(reader, member(trace, layout->trace.loop_offset)) &&
        read_ref(reader, layout, member(trace, layout->trace.start_pc)) != prototype->bytecode_address;
    json_t *locals = json_array();
    for (uint32_t slot = 0; prototype && prototype->code && slot < prototype->shape.parameter_count; slot++)
        if (!may_change(prototype, slot, stays_in_loop))
            add_variable(locals, reader, layout, base, prototype, slot, 1);
    *defined_at = prototype ? prototype->shape.first_line : 0;
    prototype_release(prototype);
    return locals;
}
