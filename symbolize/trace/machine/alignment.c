/* Cuts the machine code into one run for each IR instruction that has code. LuaJIT emits them in order: first
 * what fetches the operands, then the operation, and last the write of its register, its guard or its spill.
 * The cut that breaks these rules least is found by dynamic programming. */
#include <stdlib.h>

#include "symbolize/trace/machine/machine.h"

enum {
    MAX_CELLS = 1 << 22,
    MAX_RUN = 160,
    MAX_OPEN_RUNS = 64,
    SEEN_ANY = 1 << 30, /* beside the kinds */
    UNREACHED = 0xffff,
    COST_UNUSUAL = 1,
    COST_ODD_END = 2,
    COST_MISFIT = 4,
    COST_HOPELESS = 6,
    BEAM = 6,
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
    uint8_t written;                    /* its register, or a number that no instruction writes */
    size_t first_end, last_end;         /* of its window */
    size_t first_reached, last_reached; /* the ends that have a cost lie between these */
    size_t last_best;
    size_t first_cell; /* that of first_reached */
    unsigned lowest_cost, highest_best_cost;
};

/* For an item and an instruction at which it may end. */
struct cell {
    uint16_t cost; /* of the cheapest cut up to there */
    bool is_best;  /* it lies on a best cut */
};

struct alignment {
    const struct trace *trace;
    const struct machine_instruction *machine;
    struct code_piece *piece;
    ARRAY(struct item) items;
    ARRAY(struct cell) cells;
    unsigned most_cost; /* of the cuts that are tried */
};

static bool is_reached(const struct item *item, size_t end)
{
    return end >= item->first_reached && end <= item->last_reached;
}

static struct cell *cell_at(const struct alignment *alignment, const struct item *item, size_t end)
{
    return &alignment->cells.items[item->first_cell + end - item->first_reached];
}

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
    /* Of the common kinds it matters only that there was one, unless the item needs it. */
    run->seen |= (kind & (item->needs | ~(uint32_t)MACHINE_COMMON)) | SEEN_ANY;
}

/* Whether the next instruction goes on with the same job, as when it shifts a type tag out of the result. */
static bool is_cut_short(const struct alignment *alignment, const struct item *item, size_t end)
{
    if (end == alignment->piece->count)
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
        struct ir_span *origin = &alignment->piece->origins[i];
        *origin = (struct ir_span){ref, origin->last ? origin->last : ref};
    }
}

/* A run that is still growing, with the cost of the cut before it. */
struct open_run {
    struct run run;
    unsigned cost_before;
    size_t start;
};

struct open_runs {
    struct open_run items[MAX_OPEN_RUNS];
    size_t count;
};

static unsigned cost_so_far(const struct open_run *open)
{
    return open->cost_before + open->run.cost;
}

/* Runs that have seen the same kinds have the same future costs, so keep only the cheaper. That
 * makes a row linear. */
static void keep_open(struct open_runs *runs, struct open_run open)
{
    size_t i = 0;
    while (i < runs->count && runs->items[i].run.seen != open.run.seen)
        i++;
    if (i == runs->count && i < MAX_OPEN_RUNS)
        runs->items[runs->count++] = open;
    else if (i < runs->count && cost_so_far(&open) <= cost_so_far(&runs->items[i]))
        runs->items[i] = open;
}

static bool may_extend(const struct item *item, size_t start, size_t end)
{
    return end < item->last_end && (end - start < MAX_RUN || item->is_loose);
}

/* Call it with rising ends. */
static void note_cost(struct alignment *alignment, struct item *item, size_t end, unsigned cost)
{
    if (item->first_reached == SIZE_MAX) {
        item->first_reached = end;
        item->first_cell = alignment->cells.count;
    }
    while (alignment->cells.count <= item->first_cell + end - item->first_reached)
        *ARRAY_PUSH(alignment->cells) = (struct cell){.cost = UNREACHED};
    struct cell *cell = cell_at(alignment, item, end);
    cell->cost = cost < cell->cost ? (uint16_t)cost : cell->cost;
    item->lowest_cost = cost < item->lowest_cost ? cost : item->lowest_cost;
    item->last_reached = end;
}

/* Sets the item's costs: of the cheapest cut in which it ends at each instruction. */
static void fill_row(struct alignment *alignment, const struct item *before, struct item *item)
{
    struct open_runs runs;
    runs.count = 0;
    for (size_t end = before->first_reached;
         end <= item->last_end && (runs.count || end <= before->last_reached); end++) {
        unsigned cost_before =
            end <= before->last_reached ? cell_at(alignment, before, end)->cost : UNREACHED;
        if (cost_before != UNREACHED && cost_before <= before->lowest_cost + BEAM)
            keep_open(&runs, (struct open_run){.cost_before = cost_before, .start = end});
        size_t count = runs.count;
        runs.count = 0;
        for (size_t i = 0; i < count; i++) {
            struct open_run open = runs.items[i];
            unsigned cost = end < item->first_end
                                ? UNREACHED
                                : open.cost_before + run_cost(alignment, item, open.run, end);
            if (cost <= alignment->most_cost)
                note_cost(alignment, item, end, cost);
            if (!may_extend(item, open.start, end))
                continue;
            run_extend(&open.run, item, &alignment->machine[end]);
            if (open.run.cost < COST_HOPELESS && cost_so_far(&open) <= item->lowest_cost + BEAM &&
                cost_so_far(&open) <= alignment->most_cost)
                keep_open(&runs, open);
        }
    }
}

/* Claims the longest run from `start` that lies on a best cut, and returns whether there is one. */
static bool claim_run(struct alignment *alignment, const struct item *item, size_t start,
                      unsigned cost_before)
{
    struct run run = {0};
    size_t claimed = start;
    bool found = false;
    for (size_t end = start; run.cost < COST_HOPELESS && cost_before + run.cost <= item->highest_best_cost;
         end++) {
        if (is_reached(item, end) && cell_at(alignment, item, end)->is_best &&
            cost_before + run_cost(alignment, item, run, end) == cell_at(alignment, item, end)->cost) {
            claimed = end;
            found = true;
        }
        if (end == item->last_best || !may_extend(item, start, end))
            break;
        run_extend(&run, item, &alignment->machine[end]);
    }
    claim(alignment, start, claimed, item->ref);
    return found;
}

static void mark_best(struct alignment *alignment, struct item *item, size_t end)
{
    unsigned cost = cell_at(alignment, item, end)->cost;
    cell_at(alignment, item, end)->is_best = true;
    item->last_best = end;
    item->highest_best_cost = cost > item->highest_best_cost ? cost : item->highest_best_cost;
}

static void claim_row(struct alignment *alignment, struct item *before, const struct item *item)
{
    for (size_t start = before->first_reached; start <= before->last_reached && start <= item->last_best;
         start++) {
        unsigned cost = cell_at(alignment, before, start)->cost;
        if (cost <= item->highest_best_cost && claim_run(alignment, item, start, cost))
            mark_best(alignment, before, start);
    }
}

/* How many instructions start before `offset`. */
static size_t instructions_before(const struct code_piece *piece, uint32_t offset)
{
    size_t low = 0, high = piece->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (piece->instructions[middle].offset < offset)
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

static bool list_items(struct alignment *alignment, const struct code_window *windows, struct ir_span refs)
{
    const struct trace *trace = alignment->trace;
    size_t cells = 0;
    for (uint32_t ref = refs.first; ref <= refs.last; ref++) {
        struct item item = {.ref = ref, .entry = ir_at(&trace->ir, ref)};
        item.is_loose = ref == IR_BASE_REF || ref == trace->ir.end || item.entry->opcode == IR_LOOP;
        if (!item.is_loose && !ir_has_code(item.entry))
            continue;
        struct code_window window = window_of(trace, windows, ref, trace->ir.loop && ref >= trace->ir.loop);
        item.first_end = instructions_before(alignment->piece, window.start);
        item.last_end = instructions_before(alignment->piece, window.end);
        cells += item.last_end - item.first_end + 1;
        if (item.first_end > item.last_end || cells > MAX_CELLS)
            return false;
        describe(&item);
        *ARRAY_PUSH(alignment->items) = item;
    }
    return true;
}

/* Returns false if no cut costs as little as `most_cost`. */
static bool find_cuts(struct alignment *alignment, unsigned most_cost)
{
    size_t count = alignment->items.count;
    struct item start = {0}, *items = alignment->items.items, *last = &items[count - 1];
    alignment->most_cost = most_cost;
    alignment->cells.count = 0;
    *ARRAY_PUSH(alignment->cells) = (struct cell){0};
    for (size_t row = 0; row < count; row++) {
        items[row].first_reached = SIZE_MAX;
        items[row].lowest_cost = UNREACHED;
        fill_row(alignment, row ? &items[row - 1] : &start, &items[row]);
        if (items[row].first_reached == SIZE_MAX)
            return false;
    }
    if (last->last_reached != last->last_end)
        return false;
    mark_best(alignment, last, last->last_end);
    for (size_t row = count; row-- > 0;)
        claim_row(alignment, row ? &items[row - 1] : &start, &items[row]);
    return true;
}

void machine_align(const struct trace *trace, const struct code_window *windows, struct ir_span refs,
                   const struct machine_instruction *machine, struct code_piece *piece)
{
    struct alignment alignment = {.trace = trace, .machine = machine, .piece = piece};
    /* Nearly all code has a cut that breaks no rule, or hardly any, and few others cost as little. */
    static const unsigned limits[] = {0, COST_ODD_END, UNREACHED - 1};
    bool has_items = list_items(&alignment, windows, refs) && alignment.items.count;
    for (size_t i = 0; has_items && i < COUNT_OF(limits) && !find_cuts(&alignment, limits[i]); i++)
        continue;
    free(alignment.cells.items);
    free(alignment.items.items);
}
