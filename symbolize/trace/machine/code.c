/* Gives each machine instruction its point in the bytecode, and each guard its exit. */
#include <stdlib.h>

#include "symbolize/trace/machine/code.h"
#include "symbolize/trace/machine/machine.h"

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
    for (size_t i = 0; i < trace->instruction_count; i++) {
        const struct trace_instruction *jump = &trace->instructions[i];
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
    if (trace->vm->layout.snapshot.code_offset != LAYOUT_ABSENT) {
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

static void place_instruction(struct trace *trace, size_t index, const struct machine_instruction *machine)
{
    struct trace_instruction *instruction = &trace->instructions[index];
    struct analysed_instruction *analysed = &trace->analysed[index];
    for (uint32_t ref = machine->first_ref; ref <= machine->last_ref; ref++) {
        const struct ir_entry *entry = ir_at(&trace->ir, ref);
        if (ref == machine->first_ref || ref == machine->last_ref || ir_has_code(entry))
            analysed->point = points_merge(trace, analysed->point, trace->ir_points[ref - IR_BASE_REF]);
        if (entry->opcode == IR_CALLXS && instruction->branch == TRACE_BRANCH_CALL)
            analysed->is_ffi_call = true;
    }
    if (analysed->is_ffi_call && !instruction->target && machine->first_ref == machine->last_ref)
        instruction->target = ffi_callee(&trace->ir, ir_at(&trace->ir, machine->first_ref));
    uint32_t exit = snapshot_before(trace, machine->first_ref);
    bool leaves_through_parent = trace->record->root && machine->first_ref == IR_BASE_REF;
    if (instruction->branch == TRACE_BRANCH_EXIT && !leaves_through_parent &&
        exit == snapshot_before(trace, machine->last_ref))
        instruction->exit = exit;
}

void code_analyse(struct trace *trace)
{
    if (!trace->record->code_count)
        return;
    struct machine_instruction *machine = machine_decode(trace);
    trace->analysed = allocate(trace->instruction_count + 1, sizeof *trace->analysed);
    if (trace->ir_points && trace->instruction_count) {
        struct code_window *windows = find_windows(trace);
        if (machine_align(trace, windows, machine))
            for (size_t i = 0; i < trace->instruction_count; i++)
                place_instruction(trace, i, &machine[i]);
        free(windows);
    }
    free(machine);
}
