#include "cli/diff/matching.h"

#include "symbolize/lua/name_text.h"

/* What a place is known by. A file, directory or package has only a path. */
struct identity {
    const char *name, *path;
    uint32_t line;
    uint64_t variant, code_hash; /* as in a capture */
    uint64_t layout_hash;        /* of the lines of its bytecode, which older captures have too */
};

/* What must be equal besides the path, from the strictest rule to the loosest. Each rule pairs what
 * the earlier ones left. A line number alone never pairs two functions, because an edit above them
 * shifts the lines. */
enum rule {
    SAME_NAME_AND_VARIANT,
    SAME_NAME_AND_CODE,
    SAME_PROPER_NAME,
    SAME_VARIANT,
    SAME_CODE,
    SAME_LAYOUT, /* for an older capture, which has no hashes of code; so are the last two */
    SAME_NAME,
    SAME_LAST_PART, /* its `speak` is now `Cow.speak` */
    WAS_ANONYMOUS,
    RULE_COUNT
};

/* How many of a path's last parts are compared, for a checkout in another folder. */
enum {
    WHOLE_PATH = 1000,
    NO_PATH = 0
};

struct candidate {
    uint64_t key, path_key;
    uint32_t line, place;
    bool is_new;
};

struct matching {
    struct matched_side *sides[2];
    struct identity *identities[2];
    bool has_older_capture;
    ARRAY(struct candidate) candidates;
};

static uint64_t hash_layout(const struct capture_bytecode *bytecode, uint32_t first_line)
{
    uint64_t hash = 0;
    for (size_t at = 0; at + sizeof(uint32_t) <= bytecode->lines.size; at += sizeof(uint32_t)) {
        uint32_t line;
        memcpy(&line, bytecode->lines.data + at, sizeof line);
        hash = KEY_OF_NUMBERS(hash, line - first_line);
    }
    return hash;
}

static struct identity identity_of_frame(const struct profile *profile, const struct profile_frame *frame)
{
    if (frame_is_load(frame))
        return (struct identity){.name = "[load]", .path = frame->file};
    if (frame->kind != CAPTURE_FUNCTION_LUA)
        return (struct identity){.name = frame->label, .path = ""};
    const struct capture_function *function = &profile->catalog.functions.items[frame->function];
    return (struct identity){function->name,    frame->file,         frame->line,
                             function->variant, function->code_hash, 0};
}

static struct identity *identify(const struct places *places)
{
    const struct profile *profile = places->profile;
    struct identity *identities = allocate(places->list.count, sizeof *identities);
    for (size_t i = 1; i < places->list.count; i++) {
        const char *path = places->list.items[i].name;
        identities[i] = path ? (struct identity){.name = "", .path = path}
                             : identity_of_frame(profile, &profile->frames.items[i]);
    }
    for (size_t i = 1; places->grouping == GROUP_BY_FUNCTION && i < profile->catalog.bytecodes.count; i++) {
        const struct capture_bytecode *bytecode = &profile->catalog.bytecodes.items[i];
        struct identity *identity = &identities[profile_frame_of(profile, bytecode->function)];
        identity->layout_hash = hash_layout(bytecode, identity->line);
    }
    return identities;
}

static bool is_proper_name(const char *name)
{
    return *name != '<' || !strcmp(name, "<main>");
}

/* Returns 0 where the rule does not apply. */
static uint64_t key_under(enum rule rule, const struct identity *identity)
{
    uint64_t name_key = key_of_text(identity->name, 0);
    struct name name = name_of(identity->name);
    bool may_have_been_anonymous =
        identity->line && (identity->code_hash || !strcmp(name.text, "<anonymous>"));
    switch (rule) {
    case SAME_NAME_AND_VARIANT:
        return identity->variant ? KEY_OF_NUMBERS(name_key, identity->variant) : 0;
    case SAME_NAME_AND_CODE:
        return identity->code_hash ? KEY_OF_NUMBERS(name_key, identity->code_hash) : 0;
    case SAME_PROPER_NAME:
        return is_proper_name(identity->name) ? name_key : 0;
    case SAME_VARIANT:
        return identity->variant;
    case SAME_CODE:
        return identity->code_hash;
    case SAME_LAYOUT:
        return may_have_been_anonymous ? identity->layout_hash : 0;
    case SAME_NAME:
        return name_key;
    case SAME_LAST_PART:
        return identity->line && !name_is_description(&name) ? key_of_text(name_last_part(&name), 0) : 0;
    default:
        return may_have_been_anonymous && name_is_description(&name);
    }
}

static const char *last_parts(const char *path, unsigned count)
{
    const char *start = path + strlen(path);
    while (count && start > path)
        count -= *--start == '/';
    return start + (*start == '/' && !count);
}

static void add_candidates(struct matching *matching, enum rule rule, unsigned parts, bool is_new)
{
    const struct matched_side *side = matching->sides[is_new];
    for (uint32_t i = 1; i < side->places->list.count; i++) {
        const struct identity *identity = &matching->identities[is_new][i];
        bool is_free = side->weights[i].total && !side->partners[i] && side->leaders[i] == i;
        bool applies = parts != NO_PATH || (*identity->name && !strchr("<[", *identity->name));
        uint64_t key = is_free && applies ? key_under(rule, identity) : 0;
        if (key)
            *ARRAY_PUSH(matching->candidates) =
                (struct candidate){key_of_text(last_parts(identity->path, parts), key),
                                   key_of_text(identity->path, 0), identity->line, i, is_new};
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
    return left->place < right->place ? -1 : 1;
}

static void pair(struct matching *matching, uint32_t old_place, uint32_t new_place)
{
    matching->sides[0]->partners[old_place] = new_place;
    matching->sides[1]->partners[new_place] = old_place;
}

/* Functions of one file that share a key pair in the order of their lines, if both sides have as many. If
 * not, any pairing could show a false change, so those that share a name count as one. */
static void pair_group(struct matching *matching, enum rule rule, const struct candidate *group, size_t count)
{
    size_t old_count = 0;
    while (old_count < count && !group[old_count].is_new)
        old_count++;
    if (!old_count || old_count == count)
        return;
    const struct candidate *firsts[] = {group, group + old_count};
    for (size_t i = 0; i < count; i++) {
        if (group[i].path_key != firsts[group[i].is_new]->path_key)
            return;
    }
    if (2 * old_count == count) {
        for (size_t i = 0; i < old_count; i++)
            pair(matching, group[i].place, group[old_count + i].place);
    } else if (rule == SAME_NAME) {
        pair(matching, firsts[0]->place, firsts[1]->place);
        for (size_t i = 0; i < count; i++)
            matching->sides[group[i].is_new]->leaders[group[i].place] = firsts[group[i].is_new]->place;
    }
}

static void apply_rule(struct matching *matching, enum rule rule, unsigned parts)
{
    if (!matching->has_older_capture && (rule == SAME_LAYOUT || rule > SAME_NAME))
        return;
    matching->candidates.count = 0;
    add_candidates(matching, rule, parts, false);
    add_candidates(matching, rule, parts, true);
    struct candidate *candidates = matching->candidates.items;
    size_t count = matching->candidates.count;
    if (count)
        qsort(candidates, count, sizeof *candidates, compare_candidates);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && candidates[end].key == candidates[first].key)
            end++;
        pair_group(matching, rule, &candidates[first], end - first);
    }
}

void match_places(struct matched_side *before, struct matched_side *after)
{
    static const unsigned part_counts[] = {WHOLE_PATH, 3, 2, 1};
    struct matching matching = {
        {before, after}, {identify(before->places), identify(after->places)}, false, {0}};
    for (size_t side = 0; side < 2; side++) {
        for (uint32_t i = 0; i < matching.sides[side]->places->list.count; i++) {
            const struct identity *identity = &matching.identities[side][i];
            matching.sides[side]->leaders[i] = i;
            matching.has_older_capture |= identity->layout_hash && !identity->code_hash;
        }
    }
    for (size_t i = 0; i < COUNT_OF(part_counts); i++) {
        for (enum rule rule = 0; rule < RULE_COUNT; rule++)
            apply_rule(&matching, rule, part_counts[i]);
    }
    apply_rule(&matching, SAME_NAME_AND_CODE, NO_PATH);
    apply_rule(&matching, SAME_PROPER_NAME, NO_PATH);
    free(matching.candidates.items);
    free(matching.identities[0]);
    free(matching.identities[1]);
}
