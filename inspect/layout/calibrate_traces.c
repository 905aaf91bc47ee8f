/* Checks the compiler's state and its traces against what jit.util says of them. A VM that has no jit.util,
 * or that may not compile here, leaves the known offsets as they are. */
#include "inspect/layout/scratch.h"

/* Trace 1 is the first loop, 2 the second, and 3 the other branch of the second. */
static const char definitions[] =
    "function plain_loop() local sum = 0.5 for i = 1, 100 do sum = sum * 1.5 + i end end\n"
    "function forked_loop() local a, b = 0, 0 for i = 1, 150 do if i < 100 then a = a + i else b = b - i end "
    "end end\n"
    "util = package.preload['jit.util'] and require('jit.util')\n";
static const char compilation[] =
    "observe() jit.on()\n"
    "local function on_trace(event) if event == 'start' then observe() end end\n"
    "jit.attach(on_trace, 'trace')\n"
    "plain_loop() forked_loop()\n"
    "jit.attach(on_trace) jit.off()\n"
    "compiled = util and util.traceinfo(3) and 1 or 0\n";

enum {
    REFERENCE_BIAS = 0x8000,
    LINKS_TO_ROOT = 1,
    LINKS_TO_ITSELF = 2,
    JIT_IS_ON = 1,
    JIT_IS_ACTIVE = 0x10,
    ERROR_JIT_OFF = 12, /* "JIT compilation disabled for function" */
};

struct loop {
    vm_address prototype, start;
    uint64_t instruction;
};

/* For a function that ends with a `for` loop. */
static struct loop find_loop(struct scratch *scratch, const char *name)
{
    const struct vm_layout *layout = scratch->layout;
    vm_address bytecode = scratch_bytecode(scratch, name);
    struct loop loop = {.prototype = bytecode - (vm_address)layout->prototype.size};
    loop.start = bytecode + 4 * (peek(loop.prototype, layout->prototype.bytecode_count, 4) - 2);
    loop.instruction = peek(loop.start, 0, 4);
    return loop;
}

static vm_address jit_state(const struct scratch *scratch, vm_address global)
{
    return global + (vm_address)scratch->layout->global.jit;
}

static int32_t jit_state_size(const struct vm_layout *layout)
{
    return layout->global.dispatch - layout->global.jit;
}

static vm_address find_trace(const struct scratch *scratch, int number)
{
    const struct vm_layout *layout = scratch->layout;
    vm_address traces = peek(jit_state(scratch, scratch->global), layout->jit.traces, 8);
    return peek_reference(scratch, traces, number * reference_size(layout));
}

static void check_jit_state(struct scratch *scratch, const struct loop *plain, const struct loop *forked)
{
    struct vm_layout *layout = scratch->layout;
    vm_address idle = jit_state(scratch, (uintptr_t)scratch->sightings[0].state_copy);
    vm_address at_first = jit_state(scratch, (uintptr_t)scratch->sightings[1].state_copy);
    vm_address at_second = jit_state(scratch, (uintptr_t)scratch->sightings[2].state_copy);
    vm_address at_side = jit_state(scratch, (uintptr_t)scratch->sightings[3].state_copy);
    settle_within(scratch, &layout->jit.pc, 8, layout->jit.flags, SEEN(at_first, plain->start),
                  SEEN(at_second, forked->start));
    confirm(scratch, &layout->jit.flags,
            !(peek(idle, layout->jit.flags, 4) & JIT_IS_ON) &&
                (peek(at_first, layout->jit.flags, 4) & JIT_IS_ON));
    confirm(scratch, &layout->jit.state,
            peek(idle, layout->jit.state, 4) == 0 && (peek(at_first, layout->jit.state, 4) & JIT_IS_ACTIVE));
    confirm(scratch, &layout->jit.parent,
            peek(at_second, layout->jit.parent, 4) == 0 && peek(at_side, layout->jit.parent, 4) == 2);
    confirm(scratch, &layout->jit.current, peek(at_side, layout->jit.current + layout->trace.number, 2) == 3);
    confirm(scratch, &layout->jit.trace_capacity,
            peek(idle, layout->jit.trace_capacity, 4) == 0 &&
                peek(at_side, layout->jit.trace_capacity, 4) > 3);
}

static void check_trace_links(struct scratch *scratch, const vm_address traces[4])
{
    struct vm_layout *layout = scratch->layout;
    /* Such small values also occur elsewhere, so if the trace number has moved, look next to it first. */
    int32_t expected = layout->trace.number;
    if (settle(scratch, &layout->trace.number, 2, SEEN(traces[1], 1), SEEN(traces[3], 3))) {
        int32_t *neighbours[] = {&layout->trace.stack_adjustment, &layout->trace.link, &layout->trace.root,
                                 &layout->trace.next_side, &layout->trace.link_type};
        for (size_t i = 0; i < sizeof neighbours / sizeof *neighbours; i++)
            if (*neighbours[i] > layout->trace.code)
                *neighbours[i] += layout->trace.number - expected;
    }
    settle(scratch, &layout->trace.root, 2, SEEN(traces[1], 0), SEEN(traces[3], 2));
    settle(scratch, &layout->trace.link, 2, SEEN(traces[1], 1), SEEN(traces[3], 2));
    settle(scratch, &layout->trace.next_side, 2, SEEN(traces[2], 3), SEEN(traces[3], 0));
}

void calibrate_traces(struct scratch *scratch)
{
    struct vm_layout *layout = scratch->layout;
    scratch_run(scratch, "=definitions", definitions);
    struct loop plain = find_loop(scratch, "plain_loop");
    struct loop forked = find_loop(scratch, "forked_loop");
    scratch_run(scratch, "=compilation", compilation);
    if (!scratch_number(scratch, "compiled"))
        return;
    const vm_address traces[4] = {0, find_trace(scratch, 1), find_trace(scratch, 2), find_trace(scratch, 3)};
    if (!confirm(scratch, &layout->jit.traces, peek(traces[3], layout->object.type, 1) == OBJECT_TRACE))
        return;
#define SETTLE(member, width, of_plain, of_forked)                                                           \
    settle(scratch, &layout->trace.member, width, SEEN(traces[1], of_plain), SEEN(traces[2], of_forked))
#define SETTLE_AS(member, width, format)                                                                     \
    SETTLE(member, width, scratch_number(scratch, format, 1), scratch_number(scratch, format, 2))
    SETTLE(start_prototype, reference_size(layout), plain.prototype, forked.prototype);
    SETTLE(start_pc, reference_size(layout), plain.start, forked.start);
    SETTLE(start_instruction, 4, plain.instruction, forked.instruction);
    SETTLE_AS(code, 8, "select(2, util.tracemc(%d))");
    SETTLE_AS(code_size, 4, "#util.tracemc(%d)");
    SETTLE_AS(loop_offset, 4, "select(3, util.tracemc(%d))");
    SETTLE_AS(ir_end, 4, "0x8001 + util.traceinfo(%d).nins");
    SETTLE_AS(ir_start, 4, "0x8000 - util.traceinfo(%d).nk");
#undef SETTLE_AS
#undef SETTLE
    check_trace_links(scratch, traces);
    /* A build without VM events never calls on_trace. */
    if (scratch->sighting_count == MAX_SIGHTINGS)
        check_jit_state(scratch, &plain, &forked);
}

static bool snapshot_agrees(struct scratch *scratch, int number, int index)
{
    const struct vm_layout *layout = scratch->layout;
    vm_address trace = find_trace(scratch, number);
    vm_address snapshot =
        peek(trace, layout->trace.snapshots, 8) + (vm_address)(index * layout->snapshot.size);
    uint64_t map_offset = peek(snapshot, layout->snapshot.map_offset, layout->snapshot.map_offset_size);
    uint64_t entries = scratch_number(scratch, "#util.tracesnap(%d, %d) - 2", number, index);
    uint64_t first_entry = (uint32_t)scratch_number(scratch, "util.tracesnap(%d, %d)[2]", number, index);
    return peek(snapshot, layout->snapshot.ref, 2) ==
               REFERENCE_BIAS + scratch_number(scratch, "util.tracesnap(%d, %d)[0]", number, index) &&
           peek(snapshot, layout->snapshot.slot_count, 1) ==
               scratch_number(scratch, "util.tracesnap(%d, %d)[1]", number, index) &&
           peek(snapshot, layout->snapshot.entry_count, 1) == entries &&
           map_offset < peek(trace, layout->trace.snapshot_map_count, layout->snapshot.map_offset_size) &&
           (!entries ||
            peek(peek(trace, layout->trace.snapshot_map, 8) + 4 * map_offset, 0, 4) == first_entry) &&
           (layout->snapshot.code_offset == LAYOUT_ABSENT ||
            peek(snapshot, layout->snapshot.code_offset, 2) <= peek(trace, layout->trace.code_size, 4));
}

static bool snapshots_agree(struct scratch *scratch)
{
    const struct vm_layout *layout = scratch->layout;
    int32_t width = layout->snapshot.map_offset_size;
    if (width != 2 && width != 4)
        return false;
    for (int number = 2; number <= 3; number++) {
        uint64_t count = scratch_number(scratch, "util.traceinfo(%d).nexit", number);
        if (peek(find_trace(scratch, number), layout->trace.snapshot_count, 2) != count)
            return false;
        for (int index = 0; index < (int)count; index++)
            if (!snapshot_agrees(scratch, number, index))
                return false;
    }
    return true;
}

void calibrate_snapshots(struct scratch *scratch)
{
    enum {
        IR_SIZE = 8,
        IR_TYPE_AND_OPCODE = 4
    };
    struct vm_layout *layout = scratch->layout;
    if (!scratch_number(scratch, "compiled"))
        return;
    bool agree = snapshots_agree(scratch);
    /* Work on a copy: the child may be killed at any point, and the parent keeps what is in the layout. */
    struct vm_layout trial = *layout;
    scratch->layout = &trial;
    for (enum snapshot_format format = 0; !agree && format < SNAPSHOT_FORMAT_COUNT; format++) {
        apply_snapshot_format(&trial, format);
        agree = snapshots_agree(scratch);
    }
    scratch->layout = layout;
    if (agree)
        *layout = trial;
    confirm(scratch, &layout->trace.snapshots, agree);
    settle(scratch, &layout->trace.link_type, 1, SEEN(find_trace(scratch, 1), LINKS_TO_ITSELF),
           SEEN(find_trace(scratch, 3), LINKS_TO_ROOT));
    for (int number = 1; number <= 2; number++) {
        vm_address instructions = peek(find_trace(scratch, number), layout->trace.ir, 8);
        confirm(scratch, &layout->trace.ir,
                peek(instructions, (REFERENCE_BIAS + 2) * IR_SIZE + IR_TYPE_AND_OPCODE, 2) ==
                    scratch_number(scratch, "select(2, util.traceir(%d, 2))", number));
    }
}

void calibrate_penalties(struct scratch *scratch)
{
    struct vm_layout *layout = scratch->layout;
    if (!scratch_number(scratch, "compiled"))
        return;
    scratch_run(scratch, "=penalties",
                "function barred() end jit.off(barred)\n"
                "function one_caller() for _ = 1, 60 do barred() end end\n"
                "function other_caller() for _ = 1, 60 do barred() end end\n"
                "jit.on() one_caller() jit.off() jit.on() other_caller() jit.off()\n");
    int32_t reference = reference_size(layout);
    vm_address state = jit_state(scratch, scratch->global);
    if (settle_within(scratch, &layout->jit.penalties, reference, jit_state_size(layout),
                      SEEN(state, find_loop(scratch, "one_caller").start),
                      SEEN(state + 2 * (vm_address)reference, find_loop(scratch, "other_caller").start)) &&
        peek(state, layout->jit.penalties + reference + 2, 2) != ERROR_JIT_OFF)
        survey_doubt(scratch->survey, VM_FEATURE_PENALTIES, "the numbers of the trace errors");
}

/* Sets the mode, and sees whether a new trace then has a PROF instruction. */
static bool is_profile_mode(struct scratch *scratch, int32_t offset)
{
    static const char script[] =
        "local function loop() for _ = 1, 100 do end end\n"
        "jit.flush() jit.on() loop() jit.off()\n"
        "marked = 0\n"
        "for i = 1, (util.traceinfo(1) or {nins = 0}).nins do\n"
        "  if bit.rshift(select(2, util.traceir(1, i)), 8) == 21 then marked = 1 end\n"
        "end\n";
    const uint32_t by_line = 'l';
    const uint32_t off = 0;
    uint8_t *field = (uint8_t *)jit_state(scratch, scratch->global) + offset;
    if (load_i32(field) != 0)
        return false;
    memcpy(field, &by_line, sizeof by_line);
    scratch_run(scratch, "=profile", script);
    memcpy(field, &off, sizeof off);
    return scratch_number(scratch, "marked");
}

void calibrate_profile_mode(struct scratch *scratch)
{
    enum {
        HOT_COUNTERS_SIZE = 128,
        MAX_APPENDED_SIZE = 64
    };
    struct vm_layout *layout = scratch->layout;
    if (!scratch->survey->has_profiler || !scratch_number(scratch, "compiled") ||
        (layout->jit.profile_mode != LAYOUT_ABSENT && is_profile_mode(scratch, layout->jit.profile_mode)))
        return;
    /* It is the last field, unless a fork has appended some. */
    int32_t last = jit_state_size(layout) - HOT_COUNTERS_SIZE - 4;
    layout->jit.profile_mode = LAYOUT_ABSENT;
    for (int32_t offset = last; offset >= last - MAX_APPENDED_SIZE; offset -= 8) {
        if (is_profile_mode(scratch, offset)) {
            layout->jit.profile_mode = offset;
            return;
        }
    }
}
