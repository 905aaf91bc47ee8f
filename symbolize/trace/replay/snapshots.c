/* Where the replay meets snapshots, which say where it must be and what its stack slots hold. */
#include <string.h>

#include "symbolize/trace/replay/replay.h"

enum {
    LOOP_SET_UP_LENGTH = 10
};

/* Returns what it costs that the replay had other values. */
static unsigned take_slots(struct replay *replay, const struct snapshot *snapshot)
{
    unsigned differences = 0;
    for (uint32_t i = 0; i < snapshot->raw.entry_count; i++) {
        uint32_t entry = snapshot->entries[i], ref = entry & 0xffff;
        uint16_t *slot = &replay->state.slots[entry >> 24];
        if (!(entry & (SNAPSHOT_FRAME | SNAPSHOT_CONTINUATION)) && *slot > IR_BASE_REF && ref > IR_BASE_REF)
            differences += !values_equal(replay, *slot, ref);
        *slot = (uint16_t)ref;
    }
    return differences < COST_UNLIKELY ? differences : COST_UNLIKELY;
}

bool replay_meet_snapshot(struct replay *replay, uint32_t position)
{
    struct replay_state *state = &replay->state;
    const struct snapshot *snapshot = &replay->trace->snapshots[state->snapshot];
    struct point here = {state->invocation, position, .is_set = true};
    if (state->cursor != replay->limit || !points_equal(replay->trace, here, snapshot->resume))
        return false;
    if (replay->trace->invocations.items[snapshot->resume.invocation].base != replay->invocation.base)
        memset(state->slots, 0, sizeof state->slots);
    replay->cost += take_slots(replay, snapshot);
    state->invocation = snapshot->resume.invocation;
    state->snapshot++;
    return true;
}

/* A trace that starts at a numeric loop first loads the loop's hidden variables, its index last. */
static void offer_loop_set_up(struct replay replay, const struct prototype *prototype)
{
    struct instruction loop = prototype->code[replay.state.position - 1];
    if (loop.opcode != OP_FORI && loop.opcode != OP_JFORI)
        return;
    uint32_t start = replay.state.cursor;
    for (uint32_t ref = start; ref < start + LOOP_SET_UP_LENGTH && ref < replay.limit; ref++) {
        const struct ir_entry *entry = ir_at(replay.ir, ref);
        if (entry->opcode != IR_SLOAD || entry->left != replay.invocation.base + loop.a)
            continue;
        for (uint32_t earlier = start; earlier <= ref; earlier++)
            replay_points(&replay)[earlier - IR_BASE_REF] =
                (struct point){replay.state.invocation, replay.state.position - 1, .is_set = true};
        replay_set(&replay, loop.a + 3, ref);
        replay.state.cursor = ref + 1;
        replay_offer(&replay, COST_NONE);
        return;
    }
}

/* The snapshot of a branch resumes where the trace did not go. */
static void offer_branches_away(struct replay replay, const struct prototype *prototype)
{
    uint32_t resume = replay.state.position, targets[2];
    for (uint32_t position = 1; position < prototype->shape.bytecode_count; position++) {
        if (!branch_targets(prototype, position, targets) || (targets[0] != resume && targets[1] != resume))
            continue;
        replay.state.position = position;
        replay.state.branch_target = targets[targets[0] == resume];
        replay_offer(&replay, COST_NONE);
    }
}

void replay_start_at(struct replay *replay, uint32_t snapshot)
{
    const struct trace *trace = replay->trace;
    struct point resume = trace->snapshots[snapshot].resume;
    replay->ir = &trace->ir;
    replay->limit = trace->snapshots[snapshot + 1].raw.ref;
    replay->state =
        (struct replay_state){.invocation = resume.may_be_deeper ? NO_INVOCATION : resume.invocation,
                              .position = resume.position,
                              .cursor = trace->snapshots[snapshot].raw.ref,
                              .snapshot = snapshot + 1,
                              .value_count = UNKNOWN_COUNT};
    take_slots(replay, &trace->snapshots[snapshot]);
    /* A side trace that remakes its parent's sunk objects then checks whether the collector is due. */
    if (replay->state.cursor < replay->limit && ir_at(replay->ir, replay->state.cursor)->opcode == IR_GCSTEP)
        replay_points(replay)[replay->state.cursor++ - IR_BASE_REF] = resume;
    replay_offer(replay, COST_NONE);
    if (replay->state.invocation == NO_INVOCATION)
        return;
    replay->invocation = trace->invocations.items[resume.invocation];
    const struct prototype *prototype = trace->functions[replay->invocation.function].prototype;
    if (!prototype || !prototype->code || !resume.position)
        return;
    if (snapshot)
        offer_branches_away(*replay, prototype);
    else
        offer_loop_set_up(*replay, prototype);
}
