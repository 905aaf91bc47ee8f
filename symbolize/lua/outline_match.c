/* Checks a source text against a prototype: the file may have changed since it was loaded, or be another. */
#include <string.h>

#include "symbolize/lua/outline.h"

enum {
    MAX_CHECKED_WORDS = 64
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

/* Strings in general may be spelled with escapes, so only the names of globals and fields count. */
static const char *word_of(const struct prototype *prototype, struct instruction instruction)
{
    const char *text = NULL;
    if (instruction.opcode == OP_GGET || instruction.opcode == OP_GSET)
        text = prototype_string(prototype, instruction.d);
    else if (instruction.opcode == OP_TGETS || instruction.opcode == OP_TSETS)
        text = prototype_string(prototype, instruction_c(instruction));
    else if (instruction.opcode == OP_UGET)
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

static bool has_shape(const struct outline_function *function, const struct prototype_shape *shape)
{
    return function->first_line == shape->first_line &&
           function->last_line == shape->first_line + shape->line_count &&
           function->parameter_count == shape->parameter_count &&
           function->is_vararg == ((shape->flags & PROTOTYPE_VARARG) != 0);
}

bool outline_find(const struct outline *outline, const struct prototype *prototype, struct name *name)
{
    *name = name_of(NULL);
    if (!prototype->shape.first_line) {
        struct outline_function chunk = {.start = outline->text, .end = outline->end};
        return prototype->shape.line_count == outline->line_count && holds_words(&chunk, prototype);
    }
    bool found = false;
    for (size_t i = 0; i < outline->functions.count; i++) {
        const struct outline_function *function = &outline->functions.items[i];
        if (!has_shape(function, &prototype->shape) || !holds_words(function, prototype))
            continue;
        if (found) {
            *name = name_of(NULL);
            break;
        }
        *name = function->name;
        found = true;
    }
    return found;
}
