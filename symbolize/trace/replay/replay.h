/* Finds the bytecode that each IR instruction was recorded for.
 *
 * LuaJIT's trace recorder emits IR in the order in which it runs bytecode. The replay runs that bytecode
 * again, with IR references for values, and lets each bytecode claim the IR instructions that come next.
 * Which way a branch went, what a call reached and what the optimizer left out are not recorded anywhere, so
 * a step offers every possibility, at a cost for what it cannot explain. The search keeps the cheapest ways
 * from snapshot to snapshot. */
#pragma once

#include "symbolize/trace/model/model.h"

enum {
    REPLAY_SLOTS = 288,
    MAX_OPERANDS = 12
};

/* A value is an IR reference, or one of these. */
enum {
    VALUE_UNSET, /* still on the Lua stack */
    VALUE_UNKNOWN,
    VALUE_SOME_NUMBER, /* a constant that the optimizer worked out */
    VALUE_TRUE = IR_NIL_REF - 2,
    VALUE_FALSE,
    VALUE_NIL
};

enum {
    COST_NONE,
    COST_UNPROVEN, /* possible, but nothing shows it */
    COST_UNLIKELY,
    COST_FOREIGN, /* the IR works on other values than the bytecode */
    COST_UNEXPLAINED
};

struct replay_state {
    uint32_t invocation, position;
    uint32_t cursor;   /* the next IR instruction */
    uint32_t snapshot; /* the next one to meet */
    /* Not 0 between a branch's snapshot and its guard: where the branch goes. */
    uint32_t branch_target;
    /* The calls of guessed functions since the cursor last moved, and where it was then. */
    uint16_t guesses, guess_cursor;
    uint16_t value_count; /* of the arguments or results just passed, or UNKNOWN_COUNT */
    uint16_t slots[REPLAY_SLOTS];
};

struct search;

/* One bytecode, or one builtin, being replayed. Copy it to try more than one thing. */
struct replay {
    struct search *search;
    struct trace *trace;
    const struct ir *ir;
    const struct prototype *prototype; /* NULL in a builtin */
    struct instruction instruction;
    struct invocation invocation;
    uint32_t limit; /* the next snapshot's reference, which the cursor must not pass */
    unsigned cost;
    struct replay_state state;
};

/* Sets the `points`, which count from IR_BASE_REF, of the IR between two snapshots. Returns false if they
 * are not to be used: then it has widened its guesses somewhere, and must be called again. */
bool replay_search(struct trace *trace, uint32_t first_snapshot, uint32_t end_snapshot, struct point *points);
struct point *replay_points(const struct replay *replay);

/* Tells the search that a function is guessed before the next snapshot. */
void replay_note_guess(const struct replay *replay);

/* Returns a value for trace->loop_origins. */
struct ir_span *loop_origins_find(const struct trace *trace);

/* Makes the replay's state a successor of the one that it began with, which gets the IR in between. */
void replay_offer(const struct replay *replay, unsigned extra_cost);

/* Offers all that may follow replay->state. Only `search`, `trace` and `state` need be set. */
void replay_step(struct replay *replay);

/* Offers the ways to go on from a snapshot without knowing how it was reached. */
void replay_start_at(struct replay *replay, uint32_t snapshot);

/* Offers to go on at another bytecode of the same function. */
void replay_go_to(const struct replay *replay, uint32_t position, unsigned cost);

/* Offers to go on at the next bytecode, with the IR up to `cursor` claimed,
 * and `value` in slot A if it is set. */
void replay_finish(const struct replay *replay, uint32_t cursor, uint32_t value, unsigned cost);

/* If the next snapshot is here and resumes at `position`, passes it and returns true. */
bool replay_meet_snapshot(struct replay *replay, uint32_t position);

/* Stack slots are numbered from the function's base, and may be negative. */
uint32_t replay_get(const struct replay *replay, int slot);
void replay_set(struct replay *replay, int slot, uint32_t value);

struct operands {
    uint32_t count;
    uint32_t values[MAX_OPERANDS];
};

struct operands operands_in_slots(const struct replay *replay, int first, uint32_t count);
bool operands_are_known(const struct operands *operands);

/* The IR instructions from the cursor on that one bytecode may claim. */
struct run {
    uint32_t start, end;
    const struct ir_entry *last;
    uint32_t family; /* of the last */
    unsigned cost;
};

struct run run_begin(const struct replay *replay);

/* Takes one more instruction, unless it is of none of the families or the run no longer fits the operands. */
bool run_extend(const struct replay *replay, struct run *run, uint32_t families,
                const struct operands *operands);

/* IR_TYPE_NONE if it is not known. All kinds of number are IR_TYPE_NUMBER. */
enum ir_type value_type(const struct replay *replay, uint32_t value);
bool value_is_constant(uint32_t value);
bool values_equal(const struct replay *replay, uint32_t a, uint32_t b);
uint32_t value_of_number(const struct replay *replay, double number);
/* The function's constants. A string that the IR lacks is VALUE_UNSET: its bytecode was not recorded. */
uint32_t value_of_number_operand(const struct replay *replay, uint32_t operand);
uint32_t value_of_string_operand(const struct replay *replay, uint32_t operand);
uint32_t value_of_text(const struct replay *replay, const char *text);
/* Whether it is a constant string that the record holds in full, so that no other is taken for it. */
bool value_is_whole_text(const struct replay *replay, uint32_t value);
bool value_is_metamethod_name(const struct replay *replay, uint32_t value);

/* An instruction before the cursor that the optimizer may have used again for one of these families, or 0. */
uint32_t find_common(const struct replay *replay, uint32_t families, const struct operands *operands);

/* The cost of a bytecode that has no IR and no visible reason for that. */
unsigned silence_cost(const struct replay *replay, const struct operands *operands);

/* The steps, by kind of bytecode. */
void step_arithmetic(const struct replay *replay);
void step_length(const struct replay *replay);
void step_concatenate(const struct replay *replay);
void step_new_table(const struct replay *replay);
void step_table_get(const struct replay *replay, uint32_t table, uint32_t key);
void step_table_set(const struct replay *replay, uint32_t table, uint32_t key);
void step_upvalue_get(struct replay *replay);
void step_upvalue_set(struct replay *replay);
void step_compare(const struct replay *replay);
void step_test(const struct replay *replay);
void step_guard(struct replay *replay);
void step_for(const struct replay *replay);
void step_next(const struct replay *replay);
void step_iterate(const struct replay *replay);
void step_header(struct replay *replay);
void step_call(const struct replay *replay, int slot, uint16_t argument_count);
void step_vararg(struct replay *replay);
void step_return(const struct replay *replay, const struct operands *results, uint16_t count);
void step_builtin(const struct replay *replay);

/* Offers to go on after the current call, or metamethod, with these results.
 * `count` may be more than they are. */
void replay_take_results(const struct replay *replay, const struct operands *results, uint16_t count);

/* Whether the bytecode is a branch with a snapshot of its own, and where it may go. */
bool branch_targets(const struct prototype *prototype, uint32_t position, uint32_t targets[2]);

/* Offers an operation on C data, which the FFI records in ways of its own. */
void offer_raw(const struct replay *replay, const struct operands *operands);

/* Offers to call the metamethod, with the IR up to `cursor` claimed, if that has looked it up. */
void offer_metamethod(const struct replay *replay, uint32_t cursor, const char *name,
                      const struct operands *operands, unsigned cost);

/* The same after each part of a lookup that starts at the cursor. */
void offer_metamethod_lookup(const struct replay *replay, const char *name, const struct operands *operands);

/* Sets each function's clues. Call it before the trace's first search. */
void guess_find_clues(struct trace *trace);

/* Counts a guess in the replay's state, with the IR up to `cursor` claimed. Returns whether it may be made.
 */
bool guess_begin(struct replay *replay, uint32_t cursor);
/* Whether that guess is to try one of the trace's functions. */
bool guess_includes(const struct replay *replay, uint16_t index, uint32_t argument_count);

/* Offers to call each Lua function, for a metamethod that the FFI took for a constant. */
void offer_any_metamethod(const struct replay *replay, uint32_t cursor, const struct operands *operands);
