/* Decides how much machine code to decode, and gives each guard its exit. */
#include <stdlib.h>

#include "symbolize/trace/machine/code.h"
#include "symbolize/trace/machine/machine.h"

enum {
    /* IR instructions with code, on each side of what a piece is made for. The cuts at a piece's ends are
     * forced, so only those can come out wrong. */
    MARGIN = 1
};

static bool has_guard(const struct trace *trace, uint32_t snapshot)
{
    uint32_t end =
        snapshot + 1 < trace->record->snapshot_count ? trace->snapshots[snapshot + 1].raw.ref : trace->ir.end;
    for (uint32_t ref = trace->snapshots[snapshot].raw.ref; ref < end; ref++)
        if (ir_at(&trace->ir, ref)->is_guard && ir_always_exits(ir_at(&trace->ir, ref)))
            return true;
    return false;
}

/* Older builds do not say where a snapshot's code starts. But all guards that follow one snapshot jump to one
 * exit stub, so each run of jumps to the same place belongs to the next snapshot that has a guard. Returns
 * false if the runs and the snapshots do not pair up. */
static bool windows_from_guards(const struct trace *trace, struct code_window *windows)
{
    uint32_t count = trace->record->snapshot_count, snapshot = 0, last_end = 0;
    vm_address stub = 0;
    for (size_t i = 0; i < trace->whole_code.count; i++) {
        const struct trace_instruction *jump = &trace->whole_code.instructions[i];
        bool follows_call = i >= 2 && jump[-2].branch == TRACE_BRANCH_CALL;
        bool is_stack_check = trace->record->root && !last_end && jump->offset < 64 && !has_guard(trace, 0);
        if (jump->branch != TRACE_BRANCH_EXIT || follows_call || is_stack_check)
            continue;
        for (bool found = jump->target == stub; !found; snapshot++) {
            if (snapshot == count)
                return false;
            windows[snapshot].start = last_end;
            if (snapshot)
                windows[snapshot - 1].end = jump->offset;
            found = has_guard(trace, snapshot);
        }
        stub = jump->target;
        last_end = jump->offset + jump->size;
    }
    for (; snapshot < count; snapshot++) {
        if (has_guard(trace, snapshot))
            return false;
        windows[snapshot].start = last_end;
    }
    return true;
}

static void open_windows(const struct trace *trace, struct code_window *windows)
{
    for (uint32_t i = 0; i < trace->record->snapshot_count; i++)
        windows[i] = (struct code_window){0, trace->record->code_size};
}

static struct code_window *find_windows(const struct trace *trace)
{
    uint32_t count = trace->record->snapshot_count;
    struct code_window *windows = allocate(count, sizeof *windows);
    open_windows(trace, windows);
    if (has_code_offsets(trace)) {
        for (uint32_t i = 1; i < count; i++)
            windows[i].start = windows[i - 1].end = trace->snapshots[i].raw.code_offset;
    } else if (!windows_from_guards(trace, windows)) {
        open_windows(trace, windows);
    }
    return windows;
}

/* The address of an FFI call's function, if that is a constant; else 0. */
static vm_address ffi_callee(const struct ir *ir, const struct ir_entry *call)
{
    const struct ir_entry *callee = ir_at(ir, call->right);
    if (callee->opcode == IR_CARG) /* with a type, for a variadic function */
        callee = ir_at(ir, callee->left);
    bool is_address = callee->opcode == IR_KPTR || callee->opcode == IR_KKPTR || callee->opcode == IR_KINT64;
    return is_address ? callee->value : 0;
}

bool code_is_ffi_call(const struct trace *trace, const struct code_piece *piece, size_t index)
{
    struct ir_span origin = piece->origins[index];
    bool is_call = piece->instructions[index].branch == TRACE_BRANCH_CALL;
    for (uint32_t ref = origin.first; is_call && ref && ref <= origin.last; ref++)
        if (ir_at(&trace->ir, ref)->opcode == IR_CALLXS)
            return true;
    return false;
}

static void complete_branch(const struct trace *trace, struct code_piece *piece, size_t index)
{
    struct trace_instruction *instruction = &piece->instructions[index];
    struct ir_span origin = piece->origins[index];
    if (code_is_ffi_call(trace, piece, index) && !instruction->target && origin.first == origin.last)
        instruction->target = ffi_callee(&trace->ir, ir_at(&trace->ir, origin.first));
    bool leaves_through_parent = trace->record->root && origin.first == IR_BASE_REF;
    if (instruction->branch == TRACE_BRANCH_EXIT && origin.first && !leaves_through_parent &&
        snapshot_before(trace, origin.first) == snapshot_before(trace, origin.last))
        instruction->exit = snapshot_before(trace, origin.first);
}

static void mark_jumped_over(const struct trace *trace, const struct code_piece *piece,
                             struct machine_instruction *machine)
{
    vm_address furthest = 0;
    for (size_t i = 0; i < piece->count; i++) {
        const struct trace_instruction *instruction = &piece->instructions[i];
        machine[i].continues_previous |= trace->record->code_address + instruction->offset < furthest;
        if (instruction->branch == TRACE_BRANCH_INSIDE && instruction->target > furthest)
            furthest = instruction->target;
    }
}

static void analyse(struct trace *trace, struct code_window extent, struct ir_span refs,
                    struct code_piece *piece)
{
    struct machine_instruction *machine = machine_decode(trace, extent, piece);
    trace->decoded_instructions += (uint32_t)piece->count;
    piece->origins = allocate(piece->count, sizeof *piece->origins);
    if (has_ir(trace) && piece->count) {
        struct code_window *windows = find_windows(trace);
        mark_jumped_over(trace, piece, machine);
        machine_align(trace, windows, refs, machine, piece);
        free(windows);
    }
    free(machine);
}

const struct code_piece *code_whole(struct trace *trace)
{
    struct code_piece *piece = &trace->whole_code;
    if (trace->has_whole_code || !trace->record->code_count)
        return piece;
    trace->has_whole_code = true;
    analyse(trace, (struct code_window){0, trace->record->code_count},
            (struct ir_span){IR_BASE_REF, trace->ir.end}, piece);
    for (size_t i = 0; i < piece->count; i++)
        complete_branch(trace, piece, i);
    return piece;
}

/* These two take the count of snapshots too, for the end of the trace. */
static uint32_t first_ref(const struct trace *trace, uint32_t snapshot)
{
    if (snapshot == trace->record->snapshot_count)
        return trace->ir.end + 1;
    return snapshot ? trace->snapshots[snapshot].raw.ref : IR_BASE_REF;
}

static uint32_t first_offset(const struct trace *trace, uint32_t snapshot)
{
    if (snapshot == trace->record->snapshot_count)
        return trace->record->code_count;
    return snapshot ? trace->snapshots[snapshot].raw.code_offset : 0;
}

/* Whether a piece may start or end at `edge`, when the code that matters starts or ends at `inner`. */
static bool is_edge(const struct trace *trace, uint32_t edge, uint32_t inner)
{
    if (!edge || edge == trace->record->snapshot_count)
        return true;
    uint32_t with_code = 0, end = first_ref(trace, edge < inner ? inner : edge);
    for (uint32_t ref = first_ref(trace, edge < inner ? edge : inner); ref < end && with_code < MARGIN; ref++)
        with_code += ir_has_code(ir_at(&trace->ir, ref));
    return with_code >= MARGIN && machine_starts_at_snapshot(trace, edge);
}

static void analyse_around(struct trace *trace, uint32_t snapshot, struct code_piece *piece)
{
    uint32_t first = snapshot, end = snapshot + 1;
    while (!is_edge(trace, first, snapshot))
        first--;
    while (!is_edge(trace, end, snapshot + 1))
        end++;
    struct code_window extent = {first_offset(trace, first), first_offset(trace, end)};
    if (extent.start <= first_offset(trace, snapshot) && first_offset(trace, snapshot + 1) <= extent.end &&
        extent.start < extent.end && extent.end <= trace->record->code_count)
        analyse(trace, extent, (struct ir_span){first_ref(trace, first), first_ref(trace, end) - 1}, piece);
}

const struct code_piece *code_around(struct trace *trace, uint32_t offset)
{
    if (trace->has_whole_code || !trace->record->code_count || !has_ir(trace) || !has_code_offsets(trace))
        return code_whole(trace);
    uint32_t snapshot = snapshot_at_offset(trace, offset);
    struct code_piece *piece = &trace->snapshots[snapshot].code;
    if (!piece->origins)
        analyse_around(trace, snapshot, piece);
    return piece->origins && piece->origins[0].first ? piece : code_whole(trace);
}
