/* Cuts the machine code into one run for each IR instruction that has code. LuaJIT emits them in order: first
 * what fetches the operands, then the operation, and last the write of its register, its guard or its spill.
 * The cut that breaks these rules least is found by dynamic programming. */
#include <stdlib.h>

#include "symbolize/trace/machine/machine.h"

enum {
    MAX_CELLS = 1 << 22,
    MAX_RUN = 160,
    UNREACHED = 0xffff,
    COST_UNUSUAL = 1,
    COST_ODD_END = 2,
    COST_MISFIT = 4,
    COST_HOPELESS = 6,
    BEAM = 10,
    MACHINE_GUARDS = MACHINE_GUARD | MACHINE_SECOND_GUARD,
    MACHINE_BOOKKEEPING = MACHINE_GUARDS | MACHINE_CALL | MACHINE_STORE | MACHINE_CONVERT
};

/* An IR instruction that has code, and the row of the table for the runs that end it. */
struct item {
    uint32_t ref;
    const struct ir_entry *entry;
    uint32_t needs;  /* one of these kinds, unless 0 */
    uint32_t allows; /* beside those and the common ones */
    bool is_loose;   /* the head, the tail or the loop's start, which may have no code */
    bool must_exit;
    uint8_t written; /* its register, or a number that no instruction writes */
    size_t first_end, last_end;
    uint16_t *costs;
    bool *is_best; /* whether the cell lies on a best cut */
    unsigned highest_best_cost;
};

struct alignment {
    const struct trace *trace;
    struct machine_instruction *machine;
    ARRAY(struct item) items;
};

static void describe_arithmetic(struct item *item, enum machine_kind on_numbers,
                                enum machine_kind on_integers)
{
    bool is_number = item->entry->type == IR_TYPE_NUMBER || item->entry->type == IR_TYPE_FLOAT;
    item->needs = is_number ? on_numbers : on_integers;
}

static void describe(struct item *item)
{
    const struct ir_entry *entry = item->entry;
    /* clang-format off */
    switch (entry->opcode) {
    case IR_ADD: case IR_ADDOV: describe_arithmetic(item, MACHINE_ADD, MACHINE_INTEGER_ADD); break;
    case IR_SUB: case IR_SUBOV: describe_arithmetic(item, MACHINE_SUBTRACT, MACHINE_INTEGER_ADD); break;
    case IR_MUL: case IR_MULOV: describe_arithmetic(item, MACHINE_MULTIPLY, MACHINE_INTEGER_MULTIPLY); break;
    case IR_DIV: describe_arithmetic(item, MACHINE_DIVIDE, MACHINE_CALL); break;
    case IR_NEG: case IR_ABS: describe_arithmetic(item, MACHINE_BITS, MACHINE_INTEGER_ADD); break;
    case IR_MIN: case IR_MAX: describe_arithmetic(item, MACHINE_MATH, MACHINE_PLAIN); break;
    case IR_FPMATH: case IR_LDEXP: case IR_ATAN2: item->needs = MACHINE_MATH | MACHINE_CALL; break;
    case IR_TOBIT: item->needs = MACHINE_ADD; break;
    case IR_CONV: item->allows = MACHINE_CONVERT | MACHINE_CALL | (entry->is_guard ? 0 : MACHINE_ADD); break;
    case IR_SLOAD: item->allows = MACHINE_CONVERT; break;
    case IR_ASTORE: case IR_HSTORE: case IR_USTORE: case IR_FSTORE: case IR_XSTORE: case IR_TBAR: case IR_RETF:
        item->needs = MACHINE_STORE;
        break;
    case IR_MOD: case IR_POW: case IR_ALEN: case IR_NEWREF: case IR_SNEW: case IR_XSNEW: case IR_TNEW: case IR_TDUP:
    case IR_CNEW: case IR_CNEWI: case IR_BUFPUT: case IR_BUFSTR: case IR_OBAR: case IR_TOSTR: case IR_STRTO:
    case IR_CALLN: case IR_CALLA: case IR_CALLL: case IR_CALLS: case IR_CALLXS: case IR_GCSTEP:
        item->needs = MACHINE_CALL;
        item->allows = MACHINE_STORE;
        break;
    case IR_BUFHDR: case IR_TMPREF: item->allows = MACHINE_STORE; break;
    case IR_HREF: item->allows = MACHINE_GUARDS; break;
    default: item->needs = ir_family(entry) == FAMILY_BIT ? MACHINE_BITS : 0;
    }
    /* clang-format on */
    item->must_exit = entry->is_guard && ir_always_exits(entry);
    item->written = ir_has_register(entry) ? entry->reg : NO_MACHINE_REGISTER - 1;
    if (entry->is_guard)
        item->allows |= MACHINE_GUARDS;
    if (item->is_loose)
        item->allows = MACHINE_BOOKKEEPING;
}

static bool closes(const struct item *item, const struct machine_instruction *last)
{
    const struct ir_entry *entry = item->entry;
    if (item->is_loose)
        return last->kind & (MACHINE_STORE | MACHINE_GUARD);
    if (entry->spill)
        return last->kind == MACHINE_SPILL;
    if (last->kind & MACHINE_GUARDS)
        return entry->is_guard && entry->opcode != IR_RETF;
    if (last->kind == MACHINE_STORE)
        return item->needs == MACHINE_STORE || entry->opcode == IR_CNEW || entry->opcode == IR_CNEWI ||
               entry->opcode == IR_BUFHDR || entry->opcode == IR_TMPREF;
    if (last->kind == MACHINE_CALL)
        return item->needs & MACHINE_CALL;
    return last->written == item->written;
}

/* The run so far. */
struct run {
    uint32_t seen;
    unsigned cost;
};

static void run_extend(struct run *run, const struct item *item, const struct machine_instruction *next)
{
    enum machine_kind kind = next->kind;
    bool is_repeat = run->seen & kind & ~(uint32_t)(MACHINE_COMMON | MACHINE_CONVERT);
    if (!(kind & (MACHINE_COMMON | item->needs | item->allows)))
        run->cost += COST_MISFIT;
    else if (item->is_loose)
        run->cost += (kind == MACHINE_GUARD && !(run->seen & MACHINE_CALL)) ||
                     (is_repeat && kind == MACHINE_STORE && item->ref == IR_BASE_REF);
    else if (is_repeat &&
             (kind != MACHINE_STORE || (item->needs == MACHINE_STORE && !next->continues_previous)))
        run->cost += kind == MACHINE_GUARD && item->entry->opcode == IR_SLOAD ? COST_UNUSUAL : COST_ODD_END;
    run->seen |= kind;
}

/* Whether the next instruction goes on with the same job, as when it shifts a type tag out of the result. */
static bool is_cut_short(const struct alignment *alignment, const struct item *item, size_t end)
{
    if (end == alignment->trace->instruction_count)
        return false;
    const struct machine_instruction *next = &alignment->machine[end];
    if (next->continues_previous)
        return true;
    if (item->entry->opcode == IR_CNEW || item->entry->opcode == IR_CNEWI)
        return next->kind == MACHINE_STORE;
    return next->written == item->written &&
           (alignment->machine[end - 1].kind & (MACHINE_GUARDS | MACHINE_CALL));
}

static unsigned run_cost(const struct alignment *alignment, const struct item *item, struct run run,
                         size_t end)
{
    const struct ir_entry *entry = item->entry;
    if (item->ref == alignment->trace->ir.end)
        return run.cost;
    if (!run.seen)
        return item->is_loose || entry->opcode == IR_CONV || entry->opcode == IR_HIOP ? 0 : COST_MISFIT;
    unsigned cost = run.cost;
    if (item->needs && !(run.seen & item->needs))
        cost += COST_MISFIT;
    if (item->must_exit && !(run.seen & MACHINE_GUARD))
        cost += COST_MISFIT;
    if (!closes(item, &alignment->machine[end - 1]))
        cost += COST_ODD_END;
    return cost + (is_cut_short(alignment, item, end) ? COST_UNUSUAL : 0);
}

static void claim(struct alignment *alignment, size_t start, size_t end, uint32_t ref)
{
    for (size_t i = start; i < end; i++) {
        struct machine_instruction *machine = &alignment->machine[i];
        machine->first_ref = ref;
        if (!machine->last_ref)
            machine->last_ref = ref;
    }
}

/* Tries each run from `start` for the item. Going forward it lowers the item's costs. Going back it claims
 * the runs that lie on a best cut, and returns whether there was one. */
static bool try_runs(struct alignment *alignment, struct item *item, size_t start, unsigned cost_before,
                     bool is_going_back)
{
    struct run run = {0};
    size_t claimed = start;
    bool found = false;
    for (size_t end = start; end <= item->last_end && run.cost < COST_HOPELESS; end++) {
        if (end >= item->first_end) {
            size_t cell = end - item->first_end;
            unsigned cost = cost_before + run_cost(alignment, item, run, end);
            if (!is_going_back && cost < item->costs[cell])
                item->costs[cell] = (uint16_t)cost;
            if (is_going_back && item->is_best[cell] && cost == item->costs[cell]) {
                claimed = end;
                found = true;
            }
        }
        if (end == item->last_end || (end - start == MAX_RUN && !item->is_loose))
            break;
        run_extend(&run, item, &alignment->machine[end]);
    }
    claim(alignment, start, claimed, item->ref);
    return found;
}

static void sweep_row(struct alignment *alignment, size_t row, bool is_going_back)
{
    struct item *item = &alignment->items.items[row];
    if (!row) {
        try_runs(alignment, item, 0, 0, is_going_back);
        return;
    }
    struct item *before = item - 1;
    size_t width = before->last_end - before->first_end + 1;
    unsigned lowest = UNREACHED;
    for (size_t cell = 0; cell < width; cell++)
        lowest = before->costs[cell] < lowest ? before->costs[cell] : lowest;
    unsigned limit = is_going_back ? item->highest_best_cost : lowest + BEAM;
    for (size_t cell = 0; cell < width; cell++) {
        unsigned cost = before->costs[cell];
        if (cost == UNREACHED || cost > limit ||
            !try_runs(alignment, item, before->first_end + cell, cost, is_going_back))
            continue;
        before->is_best[cell] = true;
        before->highest_best_cost = cost > before->highest_best_cost ? cost : before->highest_best_cost;
    }
}

/* How many instructions start before `offset`. */
static size_t instructions_before(const struct trace *trace, uint32_t offset)
{
    size_t low = 0, high = trace->instruction_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (trace->instructions[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct code_window window_of(const struct trace *trace, const struct code_window *windows,
                                    uint32_t ref, bool is_in_loop)
{
    const struct record_trace *record = trace->record;
    if (ref == trace->ir.end)
        return (struct code_window){record->code_size, record->code_size};
    struct code_window window = windows[snapshot_before(trace, ref)];
    if (record->loop_offset && is_in_loop && window.start < record->loop_offset)
        window.start = record->loop_offset;
    if (record->loop_offset && !is_in_loop && window.end > record->loop_offset)
        window.end = record->loop_offset;
    return window;
}

static bool list_items(struct alignment *alignment, const struct code_window *windows)
{
    const struct trace *trace = alignment->trace;
    size_t cells = 0;
    bool is_in_loop = false;
    for (uint32_t ref = IR_BASE_REF; ref <= trace->ir.end; ref++) {
        struct item item = {.ref = ref, .entry = ir_at(&trace->ir, ref)};
        item.is_loose = ref == IR_BASE_REF || ref == trace->ir.end || item.entry->opcode == IR_LOOP;
        is_in_loop |= item.entry->opcode == IR_LOOP;
        if (!item.is_loose && !ir_has_code(item.entry))
            continue;
        struct code_window window = window_of(trace, windows, ref, is_in_loop);
        item.first_end = instructions_before(trace, window.start);
        item.last_end = instructions_before(trace, window.end);
        size_t width = item.last_end - item.first_end + 1;
        cells += width;
        if (item.first_end > item.last_end || cells > MAX_CELLS)
            return false;
        describe(&item);
        item.costs = allocate(width, sizeof *item.costs);
        item.is_best = allocate(width, sizeof *item.is_best);
        for (size_t cell = 0; cell < width; cell++)
            item.costs[cell] = UNREACHED;
        *ARRAY_PUSH(alignment->items) = item;
    }
    return true;
}

static bool find_cuts(struct alignment *alignment)
{
    size_t count = alignment->items.count;
    if (!count)
        return false;
    for (size_t row = 0; row < count; row++)
        sweep_row(alignment, row, false);
    struct item *tail = &alignment->items.items[count - 1];
    tail->is_best[0] = tail->costs[0] != UNREACHED;
    tail->highest_best_cost = tail->costs[0];
    for (size_t row = count; tail->is_best[0] && row-- > 0;)
        sweep_row(alignment, row, true);
    return tail->is_best[0];
}

bool machine_align(const struct trace *trace, const struct code_window *windows,
                   struct machine_instruction *machine)
{
    struct alignment alignment = {.trace = trace, .machine = machine};
    bool fits = list_items(&alignment, windows) && find_cuts(&alignment);
    for (size_t i = 0; i < alignment.items.count; i++) {
        free(alignment.items.items[i].costs);
        free(alignment.items.items[i].is_best);
    }
    free(alignment.items.items);
    return fits;
}
