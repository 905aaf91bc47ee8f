/* The loops and functions that stayed interpreted, with the time that each cost. */
#pragma once

#include "cli/profile/profile.h"

struct abort_row {
    capture_id function;
    capture_id start; /* the location of the loop, or of the function */
    uint32_t first_position, last_position;
    char *reason;    /* never empty: it says so where the reason was missed */
    capture_id stop; /* the location where trace recording gave up, or 0 */
    /* enum capture_abort_flag. With COMPILED, the row is about the paths that leave its trace. */
    uint32_t flags;
    bool reason_is_missed;
    bool is_between_traces;              /* it was compiled, and is retrying after a flush */
    bool vm_jit_is_off;                  /* and not just its function's */
    capture_id stitched_at;              /* the function that its trace has to stop for, or 0 */
    uint32_t parent_number, parent_exit; /* of an aborted side trace */
    uint64_t abort_count;                /* of exact events */
    uint64_t weight;
};

struct abort_rows {
    ARRAY(struct abort_row) rows; /* by weight, the heaviest first */
    struct abort_places *places;
};

void abort_rows_init(struct abort_rows *aborts, struct profile *profile);
void abort_rows_deinit(struct abort_rows *aborts);

/* The row that a sample counts for, or NULL. */
const struct abort_row *abort_row_of_sample(struct abort_rows *aborts, const struct capture_sample *sample);

/* LuaJIT's bare "blacklisted" is about code that the trace reached, but reads as if about the row's own. */
const char *reason_in_words(const char *reason);
