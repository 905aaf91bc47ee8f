/* Tells which loop or function of the abort records a sample's time belongs to. */
#pragma once

#include "cli/capture/catalog.h"

/* What the records say of one loop or function, over all VMs. */
struct abort_place {
    capture_id function;
    const struct capture_abort *first;
    const struct capture_abort *state;  /* the latest that is not an event, or NULL */
    const struct capture_abort *reason; /* the latest of those with a reason, or NULL */
    bool was_compiled;                  /* at some time: a flush undoes it */
    bool has_branch_event;              /* a side or stitched trace has aborted in it */
    uint32_t next;                      /* in the same function; places count from 1 */
    uint32_t row;                       /* its index plus 1, if it is listed */
};

struct abort_places {
    const struct catalog *catalog;
    ARRAY(struct abort_place) places;
    struct key_table by_extent, by_function;
    struct key_table stitches; /* the calls, by function and position, at which a trace was stitched */
    struct blame *blames;      /* by stack */
};

struct blame {
    uint32_t place;    /* 0 for none */
    bool is_at_stitch; /* the innermost Lua frame is at a call where a trace was stitched */
    capture_id callee; /* what it is calling then */
    bool is_known;
};

void abort_places_init(struct abort_places *places, const struct catalog *catalog);
void abort_places_deinit(struct abort_places *places);

uint32_t abort_place_of_record(struct abort_places *places, const struct capture_abort *record);
uint32_t abort_place_at(const struct abort_places *places, capture_id function, uint32_t first,
                        uint32_t last);
struct blame abort_blame(struct abort_places *places, const struct capture_sample *sample);

/* Compiling a caller would save nothing of a C function's own time, or of a wait. */
bool compiling_could_save(const struct abort_places *places, const struct capture_sample *sample);
