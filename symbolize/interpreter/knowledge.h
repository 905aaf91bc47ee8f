/* What is known about the machine before one instruction of the interpreter, on every path that leads there.
 *
 * All of it is relative to one Lua frame, the anchor. A call or a return moves the anchor, and what was known
 * about the old one is dropped. */
#pragma once

#include <stdbool.h>

#include "contract/interpreter_map.h"

/* What a register, or the C frame's saved PC, holds. */
enum meaning {
    MEANS_NOTHING,
    MEANS_THREAD,
    MEANS_BASE,
    MEANS_CALLEE, /* the function that is about to be called */
    MEANS_PC_AFTER,
    MEANS_PC_AT,
    MEANS_CALL_LINK,
    MEANS_DISTANCE_UP,     /* from the anchor to a callee's frame */
    MEANS_DISTANCE_DOWN,   /* the link without its type */
    MEANS_VARARG_DISTANCE, /* the link less the type of a vararg frame */
    MEANS_CONTINUATION_PC, /* what the continuation below the anchor has saved */
    /* The anchor's link: this plus an enum rule_link. */
    MEANS_LINK,
};

/* How far a stack slot of the anchor can be trusted. */
enum slot_trust {
    SLOT_LOST,
    SLOT_DOUBTFUL,
    SLOT_INTACT
};

enum {
    PLACE_SAVED_PC = REGISTER_COUNT,
    PLACE_COUNT
};

struct knowledge {
    bool reached;
    uint8_t kind; /* enum rule_kind */
    int16_t stack_offset;
    uint8_t places[PLACE_COUNT]; /* an enum meaning for each register and the saved PC */
    bool thread_has_base;        /* L->base is the anchor's */
    uint8_t function_slot, link_slot;
    bool at_header; /* the anchor's function has not begun */
    bool in_callback;
    uint8_t builtin; /* the opcode of the builtin in whose frame this runs, or 0 */
    uint8_t exit;    /* enum rule_exit */
};

/* Returns a place with this meaning, or PLACE_COUNT. */
unsigned place_of(const struct knowledge *knowledge, enum meaning meaning);

/* Returns the place that the anchor's link is best taken from, or PLACE_COUNT. */
unsigned place_of_link(const struct knowledge *knowledge);

/* Makes the frame at the register `base` the anchor. */
void move_anchor(struct knowledge *knowledge, unsigned base, enum slot_trust function, enum slot_trust link);

/* Keeps in `knowledge` only what also holds on another path. Returns whether that changed it. */
bool knowledge_merge(struct knowledge *knowledge, const struct knowledge *other);

struct interpreter_rule knowledge_to_rule(const struct knowledge *knowledge);
