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

/* Returns the index after the frames that lie on this Lua stack, or 0 unless they are all as they were
 * walked. */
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

/* The walker does not keep the bases. Only one frame on a Lua stack has just the callers that it has found.
 */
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

static json_t *frame_locals(struct reader *reader, const struct vm_layout *layout, vm_address base,
                            const struct prototype *prototype, uint32_t position)
{
    json_t *locals = json_array();
    for (uint32_t slot = 0; slot < prototype->shape.frame_size; slot++) {
        const char *name = prototype_local_name(prototype, slot, position);
        bool is_argument = slot < prototype->shape.parameter_count;
        uint64_t value;
        if ((!name && !is_argument) ||
            !reader_copy(reader, base + (vm_address)slot * VALUE_SIZE, &value, sizeof value))
            continue;
        char *shown = name ? printable_text(name, strlen(name)) : format_text("(argument %u)", slot + 1);
        char *text = value_text(reader, layout, value);
        json_array_append_new(locals,
                              json_pack("{s:s, s:b, s:s, s:s}", "name", shown, "argument", is_argument,
                                        "type", value_type_name(layout, value), "value", text));
        free(text);
        free(shown);
    }
    return locals;
}

json_t *read_locals(struct reader *reader, const struct stack *stack, const vm_address *bases,
                    const struct vm_description *description)
{
    const struct vm_layout *layout = &description->layout;
    struct opcode_map opcodes;
    opcode_map_init(&opcodes, description);
    struct record_prototype *record = allocate(1, PROTOTYPE_ROOM);
    json_t *frames = json_array();
    for (uint32_t i = next_lua_frame(stack, 0); i < stack->count; i = next_lua_frame(stack, i + 1)) {
        const struct frame *frame = &stack->frames[i];
        /* At a function's header its missing arguments have yet to be cleared. */
        bool is_known = bases[i] && frame->position && frame->position != POSITION_UNKNOWN;
        uint32_t size =
            is_known ? encode_prototype(reader, layout, function_prototype(reader, layout, frame->address),
                                        record, PROTOTYPE_ROOM)
                     : 0;
        struct prototype *prototype = size ? prototype_decode(record, size, layout, &opcodes) : NULL;
        json_array_append_new(frames, prototype
                                          ? frame_locals(reader, layout, bases[i], prototype, frame->position)
                                          : json_null());
        prototype_release(prototype);
    }
    free(record);
    return frames;
}
