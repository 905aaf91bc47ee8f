#include "symbolize/lua/hot_spots.h"

#include "base/allocate.h"

enum {
    MAX_LOOP_SIZE = 0x8000, /* the reach of a jump */
    MAX_HOT_SPOTS = 4096
};

/* Each counting opcode is followed by its variant for "given up", and then by that for "compiled". */
static enum hot_spot_status status_of(enum opcode opcode, enum opcode counting)
{
    if (opcode == counting)
        return HOT_SPOT_COUNTING;
    return opcode == counting + 1 ? HOT_SPOT_GIVEN_UP : HOT_SPOT_COMPILED;
}

static bool is_plain_loop(enum opcode opcode)
{
    return opcode >= OP_LOOP && opcode <= OP_JLOOP;
}

static uint32_t after_previous_loop(const struct prototype *prototype, uint32_t position)
{
    while (position > 1 && !is_plain_loop(prototype->code[position - 1].opcode))
        position--;
    return position;
}

/* A LOOP stands at or soon after its loop's start, where the jumps back go; that of a `goto` stands just
 * before its jump. `repeat ... until true` has no such jump, and must not take that of a loop around it. */
static bool find_extent(const struct prototype *prototype, struct hot_spot *spot)
{
    uint32_t earliest = after_previous_loop(prototype, spot->position);
    for (uint32_t at = spot->position + 1;
         at < prototype->shape.bytecode_count && at - spot->position < MAX_LOOP_SIZE; at++) {
        struct instruction instruction = prototype->code[at];
        uint32_t target = jump_target(instruction, at);
        bool is_goto = is_plain_loop(prototype->code[at - 1].opcode);
        bool is_own = is_goto ? at == spot->position + 1 : target >= earliest;
        if ((instruction.opcode != OP_JMP && instruction.opcode != OP_UCLO) || target > spot->position ||
            !is_own)
            continue;
        earliest = target;
        spot->first = target;
        spot->last = at;
    }
    return spot->last;
}

static bool is_iterator_loop(enum opcode opcode)
{
    return opcode >= OP_ITERL && opcode <= OP_JITERL;
}

static bool read_loop(const struct prototype *prototype, uint32_t at, struct hot_spot *spot)
{
    struct instruction instruction = prototype->code[at];
    enum opcode opcode = instruction.opcode;
    *spot = (struct hot_spot){.position = at};
    if (is_plain_loop(opcode)) {
        spot->status = status_of(opcode, OP_LOOP);
        bool is_iterator =
            at + 1 < prototype->shape.bytecode_count && is_iterator_loop(prototype->code[at + 1].opcode);
        return !is_iterator && find_extent(prototype, spot);
    }
    if (opcode < OP_FORL || opcode > OP_JITERL)
        return false;
    spot->first = jump_target(instruction, at);
    spot->last = at;
    spot->has_iterator = is_iterator_loop(opcode);
    spot->status = status_of(opcode, spot->has_iterator ? OP_ITERL : OP_FORL);
    if (spot->has_iterator && prototype->code[at - 1].opcode == OP_JLOOP)
        spot->status = HOT_SPOT_COMPILED;
    return spot->first && spot->first <= at;
}

struct hot_spot *find_hot_spots(const struct prototype *prototype, size_t *count)
{
    ARRAY(struct hot_spot) spots = {0};
    if (prototype->code) {
        enum opcode header = prototype->code[0].opcode;
        *ARRAY_PUSH(spots) = (struct hot_spot){.last = prototype->shape.bytecode_count - 1,
                                               .status = header >= OP_FUNCF && header <= OP_JFUNCF
                                                             ? status_of(header, OP_FUNCF)
                                                             : HOT_SPOT_COUNTING};
    }
    for (uint32_t at = 1;
         prototype->code && at < prototype->shape.bytecode_count && spots.count < MAX_HOT_SPOTS; at++) {
        struct hot_spot spot;
        if (read_loop(prototype, at, &spot))
            *ARRAY_PUSH(spots) = spot;
    }
    *count = spots.count;
    return spots.items;
}

uint32_t hot_spot_obstacle(const struct prototype *prototype, const struct hot_spot *spot)
{
    for (uint32_t at = spot->first; at <= spot->last; at++) {
        if (prototype->code[at].opcode == OP_FNEW || prototype->code[at].opcode == OP_UCLO)
            return at;
    }
    return 0;
}
