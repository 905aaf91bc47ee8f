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
    MEANS_FUNCTION_SLOT, /* the address of the anchor's function, just below BASE */
    MEANS_PARENT_BASE,   /* BASE less the distance in the link */
    MEANS_CALLEE,        /* the function that is about to be called */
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
    bool base_may_be_stale;      /* a helper has had L->base since the register was loaded */
    uint8_t function_slot, link_slot;
    uint8_t unsaved; /* RULE_REGISTERS_UNSAVED and RULE_RETURN_UNSAVED */
    bool at_header;  /* the anchor's function has not begun */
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

static inline void lower_trust(uint8_t *slot, enum slot_trust trust)
{
    if (*slot > trust)
        *slot = (uint8_t)trust;
}

static inline bool is_pc(enum meaning meaning)
{
    return meaning == MEANS_PC_AFTER || meaning == MEANS_PC_AT;
}

/* Returns what holds while a C function runs that is called from here. */
struct knowledge knowledge_during_call(struct knowledge knowledge);

/* Returns what holds once it has returned. */
struct knowledge knowledge_after_call(struct knowledge knowledge);

/* Keeps in `knowledge` only what also holds on another path. Returns whether that changed it. */
bool knowledge_merge(struct knowledge *knowledge, const struct knowledge *other);

struct interpreter_rule knowledge_to_rule(const struct knowledge *knowledge);
