#include "symbolize/lua/definitions.h"

#include <stdio.h>

enum {
    /* How far after its definition a variable must be called to count as a function. */
    CALL_SEARCH_SIZE = 16 * 1024
};

/* How a function has come to be in the value that holds it. */
enum route {
    ROUTE_DIRECT,
    ROUTE_WRAPPER,    /* as in `timed(function() end)`, whose result may or may not be a function */
    ROUTE_CONSTRUCTOR /* as in `make { run = function() end }`, whose result may or may not be that table */
};

struct placement {
    uint32_t group;
    enum route route;
    struct name path; /* within the value; empty if it is the value */
};

void definitions_deinit(struct definitions *definitions)
{
    free(definitions->placements.items);
}

static struct name name_of_string_key(const struct name *table, struct token string)
{
    char key[PROTOTYPE_MAX_CONSTANT_TEXT];
    return name_of_field(table, key, token_string(string, key, sizeof key));
}

/* Reads an index up to its `]`. The parser has seen that it is a constant or a variable. */
static struct name name_of_index(const struct name *table, struct lexer *lexer)
{
    struct token first = lexer_next(lexer), last = first;
    for (struct token next; (next = lexer_next(lexer)).kind != ']' && next.kind != TOKEN_EOF;)
        last = next;
    if (first.kind == TOKEN_STRING)
        return name_of_string_key(table, first);
    struct name index = {0};
    snprintf(index.text, PROTOTYPE_MAX_CONSTANT_TEXT, "[%.*s]", (int)(last.text + last.size - first.text),
             first.text);
    return name_of_member(table, &index);
}

static void add_label(struct name *labels, struct token string)
{
    char text[PROTOTYPE_MAX_CONSTANT_TEXT];
    name_add_label(labels, text, token_string(string, text, sizeof text));
}

/* A variable's name with no blanks or comments in it. A callee may also be curried, as `class "Cow"` is. */
static struct name name_of_text(struct text_span text)
{
    struct name name = {0}, labels = {0};
    struct lexer lexer = {text.start, text.end, 1};
    bool is_method = false;
    for (struct token token = lexer_next(&lexer); token.kind != TOKEN_EOF; token = lexer_next(&lexer)) {
        is_method |= token.kind == ':';
        if (token.kind == TOKEN_NAME)
            name = name_of_field(&name, token.text, token.size);
        else if (token.kind == '[')
            name = name_of_index(&name, &lexer);
        else if (token.kind == TOKEN_STRING)
            add_label(&labels, token);
    }
    if (is_method)
        name_mark_method(&name);
    return *labels.text ? name_of_argument(&name, &labels) : name;
}

/* A number says nothing without its table: `[1].run` is `run`, and `[1]` no name. */
static struct name without_table(const struct name *path)
{
    const char *text = path->text;
    while (*text == '[' && text[1] != '"' && strchr(text, ']'))
        text = strchr(text, ']') + 1;
    return name_of(text + (*text == '.'));
}

static struct placement *placement_in(const struct definitions *definitions, struct held_functions value,
                                      uint32_t index)
{
    struct placement *placement = &definitions->placements.items[index];
    return placement->group == value.group ? placement : NULL;
}

static struct name *name_at(const struct definitions *definitions, uint32_t index)
{
    return &definitions->outline->functions.items[index].name;
}

struct held_functions definitions_add(struct definitions *definitions)
{
    uint32_t index = (uint32_t)definitions->placements.count;
    *ARRAY_PUSH(definitions->placements) = (struct placement){.group = index + 1};
    return (struct held_functions){index + 1, index, index + 1};
}

struct held_functions definitions_merge(struct definitions *definitions, struct held_functions left,
                                        struct held_functions right)
{
    if (!left.group || !right.group)
        return left.group ? left : right;
    for (uint32_t i = right.first; i < right.end; i++) {
        struct placement *placement = placement_in(definitions, right, i);
        if (placement)
            placement->group = left.group;
    }
    return (struct held_functions){left.group, left.first, right.end};
}

static bool is_called_after(const struct definitions *definitions, const char *from, const char *word)
{
    size_t size = strlen(word), left = (size_t)(definitions->outline->end - from);
    const char *end = from + (left < CALL_SEARCH_SIZE ? left : CALL_SEARCH_SIZE);
    for (const char *at = from; size && (at = memmem(at, (size_t)(end - at), word, size)); at += size) {
        if (!is_word_byte(at[-1]) && at + size < end && at[size] == '(')
            return true;
    }
    return false;
}

/* Whether a call whose result is stored in `place` returns the function that it was given, or a wrapper.
 * Assume so for `M.price = timed(function`, because a module's fields are mostly functions, but not for
 * `local total = retry(function`. */
static bool keeps_its_nature(const struct definitions *definitions, uint32_t index, const struct name *place,
                             bool is_field)
{
    const char *word = name_last_part(place);
    switch (definitions->placements.items[index].route) {
    case ROUTE_WRAPPER:
        return (is_field && definitions->is_in_main_chunk) ||
               is_called_after(definitions, definitions->outline->functions.items[index].end, word);
    case ROUTE_CONSTRUCTOR:
        return *word >= 'A' && *word <= 'Z';
    default:
        return true;
    }
}

/* Prefixes the paths with `place`, and drops the functions for which that would be a guess. */
static void move_to(struct definitions *definitions, struct held_functions value, const struct name *place,
                    bool is_field)
{
    for (uint32_t i = value.first; i < value.end; i++) {
        struct placement *placement = placement_in(definitions, value, i);
        if (!placement)
            continue;
        if (!*place->text || !keeps_its_nature(definitions, i, place, is_field)) {
            placement->group = 0;
            continue;
        }
        placement->route = ROUTE_DIRECT;
        placement->path = name_of_member(place, &placement->path);
        struct name name = without_table(&placement->path);
        if (*name.text)
            *name_at(definitions, i) = name;
    }
}

void definitions_store(struct definitions *definitions, struct held_functions value,
                       struct text_span variable)
{
    if (!value.group)
        return;
    struct name place = name_of_text(variable);
    move_to(definitions, value, &place, strpbrk(place.text, ".["));
}

struct held_functions definitions_put(struct definitions *definitions, struct held_functions value,
                                      struct text_span key, uint32_t item)
{
    if (!value.group)
        return value;
    struct name place = name_of_text(key);
    if (item)
        snprintf(place.text, sizeof place.text, "[%u]", item);
    move_to(definitions, value, &place, !item);
    return value;
}

void definitions_return(struct definitions *definitions, struct held_functions value)
{
    for (uint32_t i = value.first; i < value.end; i++) {
        const struct placement *placement = placement_in(definitions, value, i);
        /* A module that is a wrapped function goes by the module's name too. */
        if (placement && !*placement->path.text &&
            (placement->route == ROUTE_DIRECT || definitions->is_in_main_chunk))
            definitions->outline->functions.items[i].is_returned = true;
    }
}

void call_add_label(struct call *call, struct token string)
{
    if (call->label_count < COUNT_OF(call->labels))
        call->labels[call->label_count++] = string;
}

/* `rawset(t, "key", value)` is `t.key = value`. */
static bool store_raw(struct definitions *definitions, const struct call *call, const struct name *callee,
                      struct held_functions value)
{
    if (strcmp(callee->text, "rawset") != 0 || call->argument_count != 2 || call->label_count != 1)
        return false;
    struct name table = name_of_text(call->first_argument);
    if (!strcmp(table.text, "_G"))
        table = name_of(NULL);
    struct name place = name_of_string_key(&table, call->labels[0]);
    move_to(definitions, value, &place, true);
    return true;
}

static void name_after_call(struct definitions *definitions, const struct call *call,
                            const struct name *callee, struct held_functions value)
{
    struct name labels = {0};
    for (uint32_t i = 0; i < call->label_count; i++)
        add_label(&labels, call->labels[i]);
    bool is_curried = !*labels.text && name_is_description(callee);
    struct name argument = is_curried ? *callee : name_of_argument(callee, &labels);
    bool is_labelled = *argument.text && *argument.text != '<';
    for (uint32_t i = value.first; i < value.end; i++) {
        const struct placement *placement = placement_in(definitions, value, i);
        struct name *name = name_at(definitions, i);
        if (placement && is_labelled)
            *name = name_of_member(&argument, &placement->path);
        else if (placement && !*name->text)
            *name = argument;
    }
}

void definitions_pass(struct definitions *definitions, struct call *call, struct held_functions value,
                      struct text_span text, bool is_constant)
{
    if (!call->argument_count)
        call->first_argument = text;
    struct name callee = value.group ? name_of_text(call->callee) : name_of(NULL);
    if (value.group && !store_raw(definitions, call, &callee, value)) {
        name_after_call(definitions, call, &callee, value);
        call->arguments = definitions_merge(definitions, call->arguments, value);
    }
    call->argument_count++;
    call->variable_count += !is_constant;
}

static bool makes_class(const struct name *callee)
{
    static const char *const words[] = {"class", "extend", "inherit", "setmetatable"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasestr(callee->text, words[i]))
            return true;
    }
    return false;
}

struct held_functions definitions_finish_call(struct definitions *definitions, const struct call *call)
{
    struct held_functions value = call->arguments;
    if (!value.group)
        return value;
    struct name callee = name_of_text(call->callee);
    bool may_wrap = call->variable_count == 1 && !call->is_method && !name_is_description(&callee) &&
                    !strstr(callee.text, "pcall");
    for (uint32_t i = value.first; i < value.end; i++) {
        struct placement *placement = placement_in(definitions, value, i);
        if (placement && !*placement->path.text) {
            placement->route = ROUTE_WRAPPER;
            placement->group = may_wrap ? value.group : 0;
        } else if (placement && !makes_class(&callee)) {
            placement->route = ROUTE_CONSTRUCTOR;
        }
    }
    return value;
}
