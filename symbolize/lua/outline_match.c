/* Checks a source text against a prototype: the file may have changed since it was loaded, or be another. */
#include <string.h>

#include "symbolize/lua/chunk_name.h"
#include "symbolize/lua/outline.h"
#include "symbolize/lua/parser.h"
#include "symbolize/lua/word_index.h"

enum {
    FEW_CANDIDATES = 32, /* trying each of these costs less than an index of words */
    /* With fewer, a stripped function could match the wrong function in another version of the source. */
    LEAST_MARKS_IF_STRIPPED = 2
};

/* Strings in general may be spelled with escapes, so they count only where stripping has left little else. */
static const char *word_of(const struct prototype *prototype, struct instruction instruction)
{
    const char *text = NULL;
    enum opcode opcode = instruction.opcode;
    bool is_literal = opcode == OP_KSTR || opcode == OP_ISEQS || opcode == OP_ISNES;
    if (opcode == OP_GGET || opcode == OP_GSET || (is_literal && prototype_is_stripped(prototype)))
        text = prototype_string(prototype, instruction.d);
    else if (opcode == OP_TGETS || opcode == OP_TSETS)
        text = prototype_string(prototype, instruction_c(instruction));
    else if (opcode == OP_UGET)
        text = prototype_upvalue_name(prototype, instruction.d);
    return text && strlen(text) < PROTOTYPE_MAX_CONSTANT_TEXT && is_identifier(text, strlen(text)) ? text
                                                                                                   : NULL;
}

static bool has_shape(const struct outline_function *function, const struct prototype_shape *shape)
{
    return function->parameter_count == shape->parameter_count &&
           function->is_vararg == ((shape->flags & PROTOTYPE_VARARG) != 0);
}

static bool has_lines(const struct outline_function *function, const struct prototype_shape *shape)
{
    return function->first_line == shape->first_line &&
           function->last_line == shape->first_line + shape->line_count;
}

static uint32_t count_children(const struct prototype *prototype)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < prototype->object_count; i++)
        count += prototype->objects[i].child.address != 0;
    return count;
}

static uint32_t count_for_loops(const struct prototype *prototype)
{
    uint32_t count = 0;
    for (uint32_t i = 0; prototype->code && i < prototype->shape.bytecode_count; i++) {
        enum opcode opcode = prototype->code[i].opcode;
        count += opcode == OP_FORI || opcode == OP_JFORI || opcode == OP_ITERL || opcode == OP_IITERL ||
                 opcode == OP_JITERL;
    }
    return count;
}

/* Each word is a mark, and so is a structure of loops or children. */
static bool has_enough_marks(const struct prototype *prototype)
{
    uint32_t marks = count_children(prototype) || count_for_loops(prototype);
    for (uint32_t i = 0; prototype->code && i < prototype->shape.bytecode_count; i++)
        marks += word_of(prototype, prototype->code[i]) != NULL;
    return marks >= LEAST_MARKS_IF_STRIPPED;
}

/* The functions that may be a prototype's: `count` from `first` on, or those that `uses` names. */
struct candidates {
    size_t first, count;
    const struct word_use *uses;
};

static size_t count_before_line(const struct outline *outline, uint64_t line)
{
    size_t low = 0, high = outline->functions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (outline->functions.items[middle].first_line < line)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void narrow_by_word(struct outline *outline, const char *word, struct candidates *candidates)
{
    if (!word || !*word || !strcmp(word, "self") || candidates->count <= FEW_CANDIDATES)
        return;
    if (!outline->words)
        outline->words = word_index_create(outline);
    struct candidates users = {0};
    users.count = word_index_find(outline->words, word, &users.uses);
    if (users.count < candidates->count)
        *candidates = users;
}

/* Those on the prototype's first line.
 * Stripped or minified code leaves many: then those that use its rarest word. */
static struct candidates find_candidates(struct outline *outline, const struct prototype *prototype)
{
    struct candidates candidates = {.count = outline->functions.count};
    if (!prototype_is_stripped(prototype)) {
        candidates.first = count_before_line(outline, prototype->shape.first_line);
        candidates.count =
            count_before_line(outline, prototype->shape.first_line + UINT64_C(1)) - candidates.first;
    }
    for (uint32_t i = 0;
         prototype->code && i < prototype->shape.bytecode_count && candidates.count > FEW_CANDIDATES; i++)
        narrow_by_word(outline, word_of(prototype, prototype->code[i]), &candidates);
    for (size_t i = 0; i < prototype->variable_count; i++)
        narrow_by_word(outline, prototype->variables[i].name, &candidates);
    return candidates;
}

/* `function` is NULL for the main chunk. */
static bool has_facts(const struct outline *outline, const struct outline_function *function,
                      const fact_list *facts, bool is_stripped)
{
    struct text_facts text = parse_facts(outline, function, is_stripped);
    bool agree = facts_agree(&text, facts, !is_stripped);
    text_facts_deinit(&text);
    return agree;
}

static struct name name_of_function(const struct outline *outline, const struct outline_function *function,
                                    const struct prototype *prototype)
{
    if (!function->is_returned)
        return function->name;
    if (!function->parent)
        return chunk_module(prototype->chunk_name);
    struct name maker = name_of_function(outline, &outline->functions.items[function->parent - 1], prototype);
    return name_of_result(&maker);
}

static bool find_function(struct outline *outline, const struct prototype *prototype, const fact_list *facts,
                          struct name *name)
{
    const struct prototype_shape *shape = &prototype->shape;
    bool is_stripped = prototype_is_stripped(prototype);
    uint32_t children = count_children(prototype);
    bool found = false;
    struct candidates candidates = find_candidates(outline, prototype);
    for (size_t i = 0; i < candidates.count; i++) {
        const struct outline_function *function =
            &outline->functions.items[candidates.uses ? candidates.uses[i].function : candidates.first + i];
        outline->comparisons++;
        if (!has_shape(function, shape) || !(is_stripped || has_lines(function, shape)) ||
            (prototype->code &&
             (function->child_count != children || !has_facts(outline, function, facts, is_stripped))))
            continue;
        if (found) {
            *name = name_of(NULL);
            return !is_stripped;
        }
        *name = name_of_function(outline, function, prototype);
        found = true;
    }
    return found;
}

static struct name name_after_edit(const struct outline *outline, const struct prototype *prototype,
                                   const fact_list *facts)
{
    const struct prototype_shape *shape = &prototype->shape;
    size_t index = count_before_line(outline, shape->first_line);
    if (!prototype->lines || !shape->first_line ||
        count_before_line(outline, shape->first_line + UINT64_C(1)) != index + 1)
        return name_of(NULL);
    const struct outline_function *function = &outline->functions.items[index];
    if (!has_shape(function, shape) || !has_lines(function, shape))
        return name_of(NULL);
    struct text_facts text = parse_facts(outline, function, false);
    bool is_similar = facts_are_similar(&text, facts);
    text_facts_deinit(&text);
    return is_similar ? name_of_function(outline, function, prototype) : name_of(NULL);
}

bool outline_find(struct outline *outline, const struct prototype *prototype, struct name *name)
{
    bool is_stripped = prototype_is_stripped(prototype);
    *name = name_of(NULL);
    if (is_stripped && !has_enough_marks(prototype))
        return false;
    fact_list facts = facts_of_prototype(prototype);
    bool found = is_stripped || prototype->shape.first_line
                     ? find_function(outline, prototype, &facts, name)
                     : prototype->shape.line_count == outline->line_count &&
                           (!prototype->code || has_facts(outline, NULL, &facts, false));
    if (!found)
        *name = name_after_edit(outline, prototype, &facts);
    free(facts.items);
    return found;
}

bool outline_has_facts(const struct outline *outline, struct line_range lines, const fact_list *facts)
{
    if (!lines.first)
        return lines.last == outline->line_count && has_facts(outline, NULL, facts, false);
    for (size_t i = count_before_line(outline, lines.first);
         i < outline->functions.count && outline->functions.items[i].first_line == lines.first; i++) {
        const struct outline_function *function = &outline->functions.items[i];
        if (function->last_line == lines.last && has_facts(outline, function, facts, false))
            return true;
    }
    return false;
}
