#include "inspect/walk/restored_frames.h"

#include "contract/record_trace.h"
#include "inspect/arch/vm_frames.h"
#include "inspect/luajit/trace_source.h"
#include "inspect/walk/lua_stack.h"

enum {
    MAX_INLINED_FRAMES = 32
};

/* An inlined frame as the snapshot has it, outermost first. */
struct inlined_frame {
    uint32_t distance; /* of its base from the trace's */
    uint64_t link;
};

struct snapshot {
    vm_address entries, end; /* the part of the snapshot map that is this one's */
    uint32_t entry_count;
};

static struct snapshot find_snapshot(struct reader *reader, const struct vm_layout *layout, vm_address trace,
                                     uint32_t exit)
{
    uint32_t count = read_u16(reader, member(trace, layout->trace.snapshot_count));
    if (!(layout->features & VM_FEATURE_SNAPSHOTS) || exit >= count)
        return (struct snapshot){0};
    vm_address map = read_u64(reader, member(trace, layout->trace.snapshot_map));
    vm_address snapshot = read_u64(reader, member(trace, layout->trace.snapshots)) +
                          (vm_address)exit * (uint32_t)layout->snapshot.size;
    vm_address first = member(snapshot, layout->snapshot.map_offset);
    vm_address next = exit + 1 < count ? member(first, layout->snapshot.size)
                                       : member(trace, layout->trace.snapshot_map_count);
    return (struct snapshot){map + 4 * (vm_address)read_map_index(reader, layout, first),
                             map + 4 * (vm_address)read_map_index(reader, layout, next),
                             read_u8(reader, member(snapshot, layout->snapshot.entry_count))};
}

/* With GC64 a link is an IR constant. Without, the links follow the entries, the outermost last, and a
 * continuation is restored as if it were a frame. */
static uint32_t list_inlined_frames(struct reader *reader, const struct vm_layout *layout, vm_address trace,
                                    struct snapshot snapshot, struct inlined_frame *out)
{
    vm_address ir = read_u64(reader, member(trace, layout->trace.ir));
    uint32_t count = 0;
    for (uint32_t i = 0; i < snapshot.entry_count && count < MAX_INLINED_FRAMES; i++) {
        uint32_t entry = read_u32(reader, snapshot.entries + 4 * (vm_address)i);
        uint32_t slot = entry >> 24;
        if (!(entry & (SNAPSHOT_FRAME | SNAPSHOT_CONTINUATION)) || slot <= (uint32_t)layout->gc64)
            continue;
        snapshot.end -= 4;
        if (layout->gc64 && !(entry & SNAPSHOT_FRAME))
            continue;
        vm_address constant = ir + ((entry & 0xffff) + 1) * sizeof(struct ir_instruction);
        out[count++] =
            (struct inlined_frame){(slot - (uint32_t)layout->gc64) * VALUE_SIZE,
                                   read_ref(reader, layout, layout->gc64 ? constant : snapshot.end)};
    }
    return count;
}

static bool lies_on_stack(struct reader *reader, const struct vm_layout *layout,
                          const struct inlined_frame *frames, uint32_t count, vm_address trace_base)
{
    for (uint32_t i = 0; i < count; i++)
        if (lua_frame_at(reader, layout, trace_base + frames[i].distance).link != frames[i].link)
            return false;
    return true;
}

/* Whether the trace could as well have started in the frame at `base`:
 * it runs the same code as the old one. */
static bool repeats(struct reader *reader, const struct vm_layout *layout, vm_address old_base,
                    vm_address base)
{
    vm_address code[2];
    for (int i = 0; i < 2; i++) {
        struct lua_position position = lua_frame_at(reader, layout, i ? base : old_base);
        struct frame frame = {0};
        lua_frame_describe(reader, layout, &position, &frame);
        code[i] = read_ref(reader, layout, member(frame.address, layout->function.bytecode));
    }
    return code[0] == code[1];
}

static bool any_is(const uint64_t *values, size_t count, uint64_t wanted)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] == wanted)
            return true;
    return false;
}

/* Also looks a little below the stack pointer. The handler has its own stack, so a frame that has just
 * returned is still intact there. */
static bool is_spilled(const struct walk *walk, vm_address end, uint64_t wanted)
{
    enum {
        DROPPED_FRAME = 256,
        MAX_DISTANCE = 1024
    };
    vm_address first = walk->innermost->value[REGISTER_SP] - DROPPED_FRAME;
    for (vm_address word = first; word < end && word - first < MAX_DISTANCE; word += sizeof wanted)
        if (read_u64(walk->reader, word) == wanted)
            return true;
    return false;
}

/* Whether each frame inside lj_trace_exit, which is the last of the inner calls, has only its return left. */
static bool is_leaving_protected_call(const struct walk *walk)
{
    for (uint32_t i = 0; i + 1 < walk->inner_call_count; i++)
        if (!code_only_returns(walk->reader, walk->walker->inner_calls[i].pc + (i > 0)))
            return false;
    return true;
}

/* In a recursion, the frames below the trace look just like those that it adds. But one of the
 * trace's registers nearly always held its base. If the stack has moved since, use the restoring
 * code's own pointer. */
static bool has_moved(const struct walk *walk, const struct vm_layout *layout, vm_address saved_registers,
                      vm_address base, vm_address old_base)
{
    struct exit_registers saved = exit_read_registers(walk->reader, saved_registers, &walk->registers);
    if (saved.usual_base == base || saved.usual_base == old_base)
        return saved.usual_base == old_base;
    if (!repeats(walk->reader, layout, old_base, base) ||
        any_is(saved.value, GENERAL_REGISTER_COUNT, old_base))
        return true;
    vm_address first_slot = member(old_base, -function_slot_distance(layout));
    return !any_is(saved.value, GENERAL_REGISTER_COUNT, base) &&
           (!walk->in_protected_call || any_is(walk->innermost->value, GENERAL_REGISTER_COUNT, first_slot) ||
            is_spilled(walk, saved_registers, first_slot) || is_leaving_protected_call(walk));
}

vm_address base_before_restoring(const struct walk *walk, const struct activation *activation,
                                 vm_address trace, uint32_t exit, vm_address saved_registers)
{
    const struct vm_layout *layout = activation->layout;
    vm_address base = read_u64(walk->reader, member(activation->thread, layout->thread.base));
    struct inlined_frame frames[MAX_INLINED_FRAMES];
    struct snapshot snapshot = find_snapshot(walk->reader, layout, trace, exit);
    uint32_t count = list_inlined_frames(walk->reader, layout, trace, snapshot, frames);

    /* With GC64, L->base moves once, at the end. Without, it follows each frame as that is written. */
    for (uint32_t written = count; written > 0; written = layout->gc64 ? 0 : written - 1) {
        vm_address old_base = base - frames[written - 1].distance;
        if (lies_on_stack(walk->reader, layout, frames, written, old_base) &&
            has_moved(walk, layout, saved_registers, base, old_base))
            return old_base;
    }
    return base;
}
