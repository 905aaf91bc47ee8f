/* Turns the looks at one process's coroutines into records:
 * samples for the time, and waits for the lengths. */
#pragma once

#include "base/allocate.h"
#include "cli/capture/writer.h"
#include "cli/support/key_table.h"

/* One wait, as far as it has been seen. Times are nanoseconds on the monotonic clock. */
struct seen_wait {
    struct capture_sample place; /* its stack, VM and zone */
    uint64_t first_seen, last_seen;
    uint64_t gap_before; /* since the look before the first */
    uint64_t time;       /* that it stands for; with a subset, that of others too */
    bool has_twin;       /* as CAPTURE_WAIT_TWIN */
    uint32_t look_count; /* 0 if this is no wait */
};

struct charged_place {
    struct capture_sample sample;
    uint64_t time;
};

struct wait_ledger {
    uint64_t period;
    uint64_t start; /* of the process's part in the current capture */
    uint64_t random;
    ARRAY(struct charged_place) charges;
    ARRAY(struct capture_wait) ended, long_waits;
    struct key_table charge_index, ended_index;
};

void wait_ledger_charge(struct wait_ledger *ledger, struct seen_wait *wait, uint64_t time);

/* The wait was over by `now`, or with `is_open` was going on when the looks ended. Leaves it as no wait. */
void wait_ledger_end(struct wait_ledger *ledger, struct seen_wait *wait, uint64_t now, bool is_open);

/* Writes what has been charged and ended. Returns the samples' weight. After the last, start anew. */
uint64_t wait_ledger_write(struct wait_ledger *ledger, struct capture_writer *writer, uint64_t now,
                           bool is_last);

void wait_ledger_deinit(struct wait_ledger *ledger);
