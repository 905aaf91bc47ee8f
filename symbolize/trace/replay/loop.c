/* A loop's body is its first iteration emitted once more, with each operand replaced by its value one
 * iteration later, less all that does not change. Doing that substitution again pairs the two. */
#include <stdlib.h>

#include "symbolize/trace/replay/replay.h"

enum {
    NOT_KNOWN = 0xffff,
    MAX_TRIES = 1 << 15 /* of originals for copies, in one loop */
};

struct unrolling {
    const struct ir *ir;
    const struct snapshot *snapshot; /* at the end of the first iteration */
    uint32_t loop;
    uint16_t *substitutes; /* from IR_BASE_REF on */
    uint32_t tries;
};

static uint32_t substitute(const struct unrolling *unrolling, uint32_t operand)
{
    return operand > IR_BASE_REF && operand < unrolling->loop ? unrolling->substitutes[operand - IR_BASE_REF]
                                                              : operand;
}

static bool fits(const struct unrolling *unrolling, uint32_t expected, uint32_t operand)
{
    return expected == NOT_KNOWN ||
           ir_unconverted(unrolling->ir, expected) == ir_unconverted(unrolling->ir, operand);
}

static bool is_copy(const struct unrolling *unrolling, const struct ir_entry *original,
                    const struct ir_entry *copy)
{
    uint32_t left = substitute(unrolling, original->left), right = substitute(unrolling, original->right);
    bool may_swap =
        ir_family(copy) & (FAMILY_ADD | FAMILY_MULTIPLY | FAMILY_BIT | FAMILY_MATH | FAMILY_COMPARE);
    if (may_swap && ir_family(original) == ir_family(copy) && original->type == copy->type &&
        (original->opcode == copy->opcode || ir_family(copy) == FAMILY_COMPARE) &&
        fits(unrolling, left, copy->right) && fits(unrolling, right, copy->left))
        return true;
    if (original->opcode != copy->opcode || original->type != copy->type)
        return false;
    /* (i + 1) + 1 becomes i + 2. */
    bool is_reassociated = copy->type != IR_TYPE_NUMBER && ir_family(copy) & (FAMILY_ADD | FAMILY_BIT) &&
                           ir_is_constant(right) && ir_is_constant(copy->right) &&
                           ir_at(unrolling->ir, left)->opcode == copy->opcode &&
                           ir_at(unrolling->ir, left)->left == copy->left;
    return is_reassociated || (fits(unrolling, left, copy->left) && fits(unrolling, right, copy->right));
}

static uint32_t slot_after_iteration(const struct unrolling *unrolling, uint32_t ref)
{
    const struct snapshot *snapshot = unrolling->snapshot;
    for (uint32_t i = 0; i < snapshot->raw.entry_count; i++)
        if (snapshot->entries[i] >> 24 == ir_at(unrolling->ir, ref)->left)
            return snapshot->entries[i] & 0xffff;
    return ref;
}

static bool is_load(enum ir_opcode opcode)
{
    return opcode >= IR_ALOAD && opcode <= IR_XLOAD;
}

static bool is_store_for(enum ir_opcode load, enum ir_opcode store)
{
    return is_load(load) && store - IR_ASTORE == load - IR_ALOAD;
}

/* What stands for an instruction that was not emitted again before `end`. */
static uint32_t substitute_without_copy(const struct unrolling *unrolling, uint32_t ref, uint32_t end)
{
    const struct ir_entry *original = ir_at(unrolling->ir, ref);
    if (original->opcode == IR_SLOAD)
        return slot_after_iteration(unrolling, ref);
    uint32_t left = substitute(unrolling, original->left), right = substitute(unrolling, original->right);
    if (left == NOT_KNOWN || right == NOT_KNOWN)
        return NOT_KNOWN;
    for (uint32_t earlier = end - 1; earlier > IR_BASE_REF; earlier--) {
        const struct ir_entry *entry = ir_at(unrolling->ir, earlier);
        if (is_store_for(original->opcode, entry->opcode) && entry->left == left)
            return entry->right;
        /* The value may have come from a store that a later one has made needless. */
        if (is_load(original->opcode) && entry->opcode == IR_NOP && earlier > unrolling->loop)
            return NOT_KNOWN;
        if (entry->opcode == original->opcode && entry->left == left && entry->right == right)
            return earlier;
    }
    return NOT_KNOWN;
}

/* The body's snapshots are copies too. What comes before one was made from what comes before its original. */
static uint32_t end_of_originals(const struct trace *trace, uint32_t ref)
{
    uint32_t next = snapshot_before(trace, ref) + 1;
    if (next >= trace->record->snapshot_count)
        return trace->ir.loop;
    struct point wanted = trace->snapshots[next].resume;
    for (uint32_t i = snapshot_before(trace, trace->ir.loop); i-- > 1;) {
        struct point resume = trace->snapshots[i].resume;
        if (resume.invocation == wanted.invocation && resume.position == wanted.position)
            return trace->snapshots[i].raw.ref;
    }
    return trace->ir.loop;
}

/* The first original from `next` on, and before `end`, that `ref` is a copy of, or 0. */
static uint32_t find_original(struct unrolling *unrolling, uint32_t next, uint32_t end, uint32_t ref)
{
    const struct ir_entry *copy = ir_at(unrolling->ir, ref);
    for (; next < end && unrolling->tries < MAX_TRIES; next++, unrolling->tries++) {
        bool found = is_copy(unrolling, ir_at(unrolling->ir, next), copy);
        unrolling->substitutes[next - IR_BASE_REF] =
            (uint16_t)(found ? ref : substitute_without_copy(unrolling, next, ref));
        if (found)
            return next;
    }
    return 0;
}

struct ir_span *loop_origins_find(const struct trace *trace)
{
    const struct ir *ir = &trace->ir;
    uint32_t loop = ir->loop;
    struct ir_span *origins = allocate(ir->end - loop, sizeof *origins);
    struct unrolling unrolling = {ir, &trace->snapshots[snapshot_before(trace, loop)], loop,
                                  allocate(loop - IR_BASE_REF, sizeof *unrolling.substitutes), 0};
    uint32_t next = IR_BASE_REF + 1, unpaired = loop + 1, ref = loop + 1;
    for (; ref < ir->end && ir_at(ir, ref)->opcode != IR_PHI; ref++) {
        uint32_t original = ir_is_filler(ir_at(ir, ref))
                                ? 0
                                : find_original(&unrolling, next, end_of_originals(trace, ref), ref);
        if (!original)
            continue;
        /* An instruction that was folded into another shape comes from between its neighbours' originals. */
        for (; unpaired < ref; unpaired++)
            origins[unpaired - loop] = (struct ir_span){next < original ? next : next - 1, original};
        origins[ref - loop] = (struct ir_span){original, original};
        next = original + 1;
        unpaired = ref + 1;
    }
    for (; unpaired < ref; unpaired++)
        origins[unpaired - loop] = (struct ir_span){next - 1, loop - 1};
    free(unrolling.substitutes);
    return origins;
}
