/* Pairs the functions of two profiles, though their lines, or their files' folders, have moved. */
#include "cli/diff/comparison.h"

#include <stdlib.h>
#include <string.h>

/* What must be equal, from the strictest rule to the loosest. Each pairs what those before it left. */
enum rule {
    SAME_CODE, /* name, file and variant: nothing about it has changed */
    SAME_NAME_IN_FILE,
    SAME_LABEL,
    SAME_NAME_IN_MOVED_FILE,
    SAME_NAME,
    RULE_COUNT
};

struct candidate {
    uint64_t key;
    uint32_t line, frame;
    bool is_new;
};

typedef ARRAY(struct candidate) candidate_list;

/* Returns 0 where the rule does not apply. */
static uint64_t key_under(enum rule rule, const struct profile *profile, const struct profile_frame *frame)
{
    if (rule == SAME_LABEL)
        return key_of_text(frame->label, 0);
    if (frame->kind != CAPTURE_FUNCTION_LUA)
        return 0;
    const struct capture_function *function = &profile->catalog.functions.items[frame->function];
    const char *slash = strrchr(frame->file, '/');
    uint64_t name = key_of_text(function->name, 0);
    switch (rule) {
    case SAME_CODE:
        return key_of_text(frame->file, name ^ function->variant);
    case SAME_NAME_IN_FILE:
        return key_of_text(frame->file, name);
    case SAME_NAME_IN_MOVED_FILE:
        return key_of_text(slash ? slash + 1 : frame->file, name);
    default:
        return strcmp(function->name, "<anonymous>") == 0 ? 0 : name;
    }
}

static void add_candidates(candidate_list *candidates, enum rule rule, const struct compared_side *side,
                           bool is_new)
{
    for (uint32_t i = 1; i < side->profile->frames.count; i++) {
        const struct profile_frame *frame = &side->profile->frames.items[i];
        uint64_t key =
            side->weights[i].total && !side->partners[i] ? key_under(rule, side->profile, frame) : 0;
        if (key)
            *ARRAY_PUSH(*candidates) = (struct candidate){key, frame->line, i, is_new};
    }
}

static int compare_candidates(const void *left_candidate, const void *right_candidate)
{
    const struct candidate *left = left_candidate;
    const struct candidate *right = right_candidate;
    if (left->key != right->key)
        return left->key < right->key ? -1 : 1;
    if (left->is_new != right->is_new)
        return left->is_new ? 1 : -1;
    if (left->line != right->line)
        return left->line < right->line ? -1 : 1;
    return left->frame < right->frame ? -1 : 1;
}

/* Functions that share a key pair in the order of their lines, if both sides have as many. Across files there
 * is no such order. */
static void pair_group(struct comparison *comparison, enum rule rule, const struct candidate *group,
                       size_t count)
{
    size_t half = count / 2;
    if (count % 2 || group[half - 1].is_new || !group[half].is_new || (half > 1 && rule == SAME_NAME))
        return;
    for (size_t i = 0; i < half; i++) {
        comparison->before.partners[group[i].frame] = group[half + i].frame;
        comparison->after.partners[group[half + i].frame] = group[i].frame;
    }
}

void match_functions(struct comparison *comparison)
{
    candidate_list candidates = {0};
    for (enum rule rule = 0; rule < RULE_COUNT; rule++) {
        candidates.count = 0;
        add_candidates(&candidates, rule, &comparison->before, false);
        add_candidates(&candidates, rule, &comparison->after, true);
        if (candidates.count)
            qsort(candidates.items, candidates.count, sizeof *candidates.items, compare_candidates);
        for (size_t first = 0, end = 0; first < candidates.count; first = end) {
            while (end < candidates.count && candidates.items[end].key == candidates.items[first].key)
                end++;
            pair_group(comparison, rule, &candidates.items[first], end - first);
        }
    }
    free(candidates.items);
}
