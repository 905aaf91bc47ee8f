#include "symbolize/interpreter/knowledge.h"

#include <string.h>

unsigned place_of(const struct knowledge *knowledge, enum meaning meaning)
{
    unsigned place = 0;
    while (place < PLACE_COUNT && knowledge->places[place] != meaning)
        place++;
    return place;
}

unsigned place_of_link(const struct knowledge *knowledge)
{
    unsigned place = 0;
    while (place < PLACE_COUNT && knowledge->places[place] < MEANS_LINK)
        place++;
    return place;
}

void move_anchor(struct knowledge *knowledge, unsigned base, enum slot_trust function, enum slot_trust link)
{
    for (unsigned place = 0; place < PLACE_COUNT; place++)
        if (knowledge->places[place] != MEANS_THREAD && knowledge->places[place] != MEANS_CALLEE)
            knowledge->places[place] = MEANS_NOTHING;
    knowledge->places[base] = MEANS_BASE;
    knowledge->kind = RULE_FRAMES;
    knowledge->thread_has_base = knowledge->base_may_be_stale = knowledge->at_header =
        knowledge->in_callback = false;
    knowledge->builtin = 0;
    knowledge->function_slot = (uint8_t)function;
    knowledge->link_slot = (uint8_t)link;
}

struct knowledge knowledge_during_call(struct knowledge knowledge)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (!((uint64_t)CALLEE_SAVED_REGISTERS >> number & 1))
            knowledge.places[number] = MEANS_NOTHING;
    /* A builtin that has fetched its link lets its helper write the results over the frame. */
    if (place_of_link(&knowledge) < REGISTER_COUNT) {
        lower_trust(&knowledge.function_slot, SLOT_DOUBTFUL);
        lower_trust(&knowledge.link_slot, SLOT_DOUBTFUL);
    }
    if (knowledge.in_callback) {
        knowledge.kind = RULE_FRAMES;
        knowledge.at_header = true;
    }
    /* A helper that is not handed BASE sets L->base itself, or raises an error for the frame there. */
    if (knowledge.kind == RULE_FRAMES && place_of(&knowledge, MEANS_BASE) == PLACE_COUNT)
        knowledge.thread_has_base = true;
    knowledge.base_may_be_stale = knowledge.thread_has_base && knowledge.places[REGISTER_BASE] == MEANS_BASE;
    return knowledge;
}

struct knowledge knowledge_after_call(struct knowledge knowledge)
{
    knowledge = knowledge_during_call(knowledge);
    if (knowledge.kind == RULE_EXIT) {
        /* The snapshot has been restored, and the PC saved. */
        knowledge.kind = RULE_FRAMES;
        knowledge.stack_offset = STACK_OFFSET_UNKNOWN;
        knowledge.thread_has_base = true;
        knowledge.places[PLACE_SAVED_PC] = MEANS_PC_AT;
        knowledge.function_slot = knowledge.link_slot = SLOT_INTACT;
    }
    return knowledge;
}

static uint8_t merge_meanings(uint8_t one, uint8_t other)
{
    uint8_t low = one < other ? one : other;
    uint8_t high = one < other ? other : one;
    /* Paths that have branched and paths that have not meet just before the fetch, where both point at the
     * next bytecode. A PC is also the link that a callee gets. */
    if (low == high || (low == MEANS_PC_AFTER && (high == MEANS_PC_AT || high == MEANS_CALL_LINK)))
        return high;
    return MEANS_NOTHING;
}

static uint8_t least(uint8_t one, uint8_t other)
{
    return one < other ? one : other;
}

static uint8_t merge_kinds(uint8_t one, uint8_t other)
{
    if (one == other)
        return one;
    /* Only a yield arrives at the way out with frames, and they have stopped running by then. */
    bool either_empty =
        (one == RULE_FRAMES && other == RULE_EMPTY) || (one == RULE_EMPTY && other == RULE_FRAMES);
    return either_empty ? RULE_EMPTY : RULE_UNKNOWN;
}

bool knowledge_merge(struct knowledge *knowledge, const struct knowledge *other)
{
    if (!knowledge->reached) {
        *knowledge = *other;
        return true;
    }
    struct knowledge before;
    memcpy(&before, knowledge, sizeof before);
    knowledge->kind = merge_kinds(knowledge->kind, other->kind);
    if (knowledge->stack_offset != other->stack_offset)
        knowledge->stack_offset = STACK_OFFSET_UNKNOWN;
    for (unsigned place = 0; place < PLACE_COUNT; place++)
        knowledge->places[place] = merge_meanings(knowledge->places[place], other->places[place]);
    knowledge->thread_has_base &= other->thread_has_base;
    knowledge->base_may_be_stale |= other->base_may_be_stale;
    knowledge->unsaved &= other->unsaved;
    knowledge->at_header &= other->at_header;
    knowledge->in_callback &= other->in_callback;
    if (knowledge->builtin != other->builtin)
        knowledge->builtin = 0;
    knowledge->function_slot = least(knowledge->function_slot, other->function_slot);
    knowledge->link_slot = least(knowledge->link_slot, other->link_slot);
    knowledge->exit = least(knowledge->exit, other->exit);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): padding was copied */
    return memcmp(&before, knowledge, sizeof before) != 0;
}

static uint8_t source_of(unsigned place)
{
    if (place == PLACE_COUNT)
        return SOURCE_NONE;
    return place == PLACE_SAVED_PC ? SOURCE_SAVED_PC : (uint8_t)place;
}

/* A helper may move the Lua stack, and then only L->base follows it. */
static void choose_base(const struct knowledge *knowledge, struct interpreter_rule *rule)
{
    bool is_in_register = knowledge->places[REGISTER_BASE] == MEANS_BASE;
    if (knowledge->thread_has_base && (!is_in_register || knowledge->base_may_be_stale))
        rule->base = SOURCE_THREAD;
    else
        rule->base = is_in_register ? (uint8_t)REGISTER_BASE : source_of(place_of(knowledge, MEANS_BASE));
    if (rule->base == SOURCE_NONE && place_of(knowledge, MEANS_FUNCTION_SLOT) != PLACE_COUNT) {
        rule->base = source_of(place_of(knowledge, MEANS_FUNCTION_SLOT));
        rule->flags |= RULE_BASE_AT_FUNCTION;
    }
}

static void choose_pc(const struct knowledge *knowledge, struct interpreter_rule *rule)
{
    static const uint8_t forms[MEANS_LINK] = {
        [MEANS_PC_AFTER] = PC_AFTER, [MEANS_PC_AT] = PC_AT, [MEANS_CALL_LINK] = PC_CALL_LINK};
    rule->pc = SOURCE_NONE;
    rule->pc_form = knowledge->at_header ? PC_AT_HEADER : PC_UNKNOWN;
    for (unsigned place = 0; place < PLACE_COUNT && !knowledge->at_header; place++) {
        uint8_t meaning = knowledge->places[place];
        if (meaning < MEANS_LINK && forms[meaning]) {
            rule->pc = source_of(place);
            rule->pc_form = forms[meaning];
            return;
        }
    }
}

static void choose_function(const struct knowledge *knowledge, struct interpreter_rule *rule)
{
    unsigned callee = place_of(knowledge, MEANS_CALLEE);
    if (rule->pc_form == PC_UNKNOWN && callee != PLACE_COUNT) {
        /* A tail call has given up the caller's position, so the callee stands in its frame already. */
        rule->function = source_of(callee);
        rule->pc_form = PC_AT_HEADER;
        return;
    }
    rule->function = knowledge->function_slot == SLOT_LOST ? SOURCE_NONE : SOURCE_FRAME;
    if (knowledge->function_slot == SLOT_DOUBTFUL)
        rule->flags |= RULE_BUILTIN_ONLY;
}

static void choose_link(const struct knowledge *knowledge, struct interpreter_rule *rule)
{
    unsigned place = place_of_link(knowledge);
    if (knowledge->link_slot == SLOT_INTACT ||
        (knowledge->link_slot == SLOT_DOUBTFUL && place == PLACE_COUNT)) {
        rule->link = SOURCE_FRAME;
        return;
    }
    rule->link = source_of(place);
    if (place != PLACE_COUNT)
        rule->link_form = (uint8_t)(knowledge->places[place] - MEANS_LINK);
    if (knowledge->link_slot == SLOT_DOUBTFUL)
        rule->flags |= RULE_TRY_FRAME_LINK;
}

struct interpreter_rule knowledge_to_rule(const struct knowledge *knowledge)
{
    struct interpreter_rule rule = {
        .kind = knowledge->kind, .stack_offset = knowledge->stack_offset, .flags = knowledge->unsaved};
    if (rule.kind == RULE_EXIT)
        rule.exit = knowledge->exit;
    if (rule.kind == RULE_EMPTY || rule.kind == RULE_FRAMES)
        choose_base(knowledge, &rule);
    if (rule.kind == RULE_FRAMES) {
        rule.flags |= knowledge->in_callback ? RULE_CALLBACK : 0;
        choose_pc(knowledge, &rule);
        choose_function(knowledge, &rule);
        choose_link(knowledge, &rule);
    }
    return rule;
}
