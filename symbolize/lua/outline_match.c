/* Checks a source text against a prototype: the file may have changed since it was loaded, or be another. */
#include <string.h>

#include "symbolize/lua/lexer.h"
#include "symbolize/lua/outline.h"
#include "symbolize/lua/word_index.h"

enum {
    MAX_CHECKED_WORDS = 64,
    FEW_CANDIDATES = 32, /* trying each of these costs less than an index of words */
    /* With fewer, a stripped function could pass for another in a source of another version. */
    LEAST_MARKS_IF_STRIPPED = 2
};

static bool holds_word(const struct outline_function *function, const char *word)
{
    size_t size = strlen(word);
    for (const char *at = function->start; at < function->end; at++) {
        at = memmem(at, (size_t)(function->end - at), word, size);
        if (!at)
            break;
        if ((at == function->start || !is_word_byte(at[-1])) &&
            (at + size == function->end || !is_word_byte(at[size])))
            return true;
    }
    return false;
}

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

static bool holds_words(const struct outline_function *function, const struct prototype *prototype)
{
    for (size_t i = function->is_method; i < prototype->variable_count && i < MAX_CHECKED_WORDS; i++) {
        const char *name = prototype->variables[i].name;
        if (*name && strcmp(name, "self") != 0 && !holds_word(function, name))
            return false;
    }
    uint32_t checked = 0;
    for (uint32_t i = 0;
         prototype->code && i < prototype->shape.bytecode_count && checked < MAX_CHECKED_WORDS; i++) {
        const char *word = word_of(prototype, prototype->code[i]);
        checked += word != NULL;
        if (word && strcmp(word, "self") != 0 && !holds_word(function, word))
            return false;
    }
    return true;
}

static bool has_string(const struct prototype *prototype, struct token word)
{
    size_t size = word.size < PROTOTYPE_MAX_CONSTANT_TEXT ? word.size : PROTOTYPE_MAX_CONSTANT_TEXT;
    for (uint32_t i = 0; i < prototype->object_count; i++) {
        const char *text = prototype->objects[i].text;
        if (text && strlen(text) == size && !memcmp(text, word.text, size))
            return true;
    }
    return false;
}

/* Whether the text uses a field that the prototype does not. With children, the field may be theirs. */
static bool has_other_field(const struct outline_function *function, const struct prototype *prototype)
{
    struct lexer lexer;
    lexer_init(&lexer, function->start,
               function->child_count ? 0 : (size_t)(function->end - function->start));
    bool is_field = false;
    for (struct token token = lexer_next(&lexer); token.kind != TOKEN_END; token = lexer_next(&lexer)) {
        if (is_field && token.kind == TOKEN_WORD && is_identifier(token.text, token.size) &&
            !has_string(prototype, token))
            return true;
        is_field = token_is(token, ".") || token_is(token, ":");
    }
    return false;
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

/* With children, some loops of the text may be theirs. */
static bool has_loops(const struct outline_function *function, const struct prototype *prototype)
{
    struct lexer lexer;
    lexer_init(&lexer, function->start, (size_t)(function->end - function->start));
    uint32_t count = 0;
    for (struct token token = lexer_next(&lexer); token.kind != TOKEN_END; token = lexer_next(&lexer))
        count += token_is(token, "for");
    return function->child_count ? count >= count_for_loops(prototype) : count == count_for_loops(prototype);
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

/* Those on the prototype's first line. Stripped or minified code leaves many: then those that use its rarest
 * word. */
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

bool outline_find(struct outline *outline, const struct prototype *prototype, struct name *name)
{
    const struct prototype_shape *shape = &prototype->shape;
    bool is_stripped = prototype_is_stripped(prototype);
    *name = name_of(NULL);
    if (is_stripped && !has_enough_marks(prototype))
        return false;
    if (!is_stripped && !shape->first_line) {
        struct outline_function chunk = {.start = outline->text, .end = outline->end};
        return shape->line_count == outline->line_count && holds_words(&chunk, prototype);
    }
    uint32_t children = count_children(prototype);
    bool found = false;
    struct candidates candidates = find_candidates(outline, prototype);
    for (size_t i = 0; i < candidates.count; i++) {
        const struct outline_function *function =
            &outline->functions.items[candidates.uses ? candidates.uses[i].function : candidates.first + i];
        outline->comparisons++;
        if (!has_shape(function, shape) || !(is_stripped || has_lines(function, shape)) ||
            (prototype->code && function->child_count != children) || !holds_words(function, prototype) ||
            (is_stripped && (has_other_field(function, prototype) || !has_loops(function, prototype))))
            continue;
        if (found) {
            *name = name_of(NULL);
            return !is_stripped;
        }
        *name = function->name;
        found = true;
    }
    return found;
}
