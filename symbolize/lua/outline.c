/* Follows brackets, blocks and assignments only, so it also takes syntax that forks have added. */
#include "symbolize/lua/outline.h"

#include <stdio.h>
#include <stdlib.h>

#include "symbolize/lua/lexer.h"
#include "symbolize/lua/word_index.h"

enum {
    MAX_DEPTH = 256, /* LuaJIT's parser gives up at 200 */
    MAX_TARGETS = 8,
    NO_FUNCTION = -1
};

enum scope_kind {
    SCOPE_BLOCK,
    SCOPE_TABLE,
    SCOPE_BRACKETS
};

struct scope {
    enum scope_kind kind;
    ptrdiff_t function; /* whose body it is */
    struct name table;  /* of a constructor */
    int item;           /* the number of a constructor's next item without a key */
    bool has_key;
    /* The variables of the list being read, which may turn out to stand left of a `=`. */
    struct name listed[MAX_TARGETS];
    int listed_count;
    /* The variables being assigned, and which of them gets the expression being read. */
    struct name targets[MAX_TARGETS];
    int target_count, target;
};

struct parser {
    struct lexer lexer;
    struct token previous, token;
    struct outline *outline;
    struct scope *scopes, *scope;
};

static void advance(struct parser *parser)
{
    parser->previous = parser->token;
    parser->token = lexer_next(&parser->lexer);
}

static bool is_one_of(struct token token, const char *const *texts)
{
    while (*texts && !(token.size && **texts == *token.text && token_is(token, *texts)))
        texts++;
    return *texts;
}

static struct name *last_listed(struct scope *scope)
{
    return &scope->listed[scope->listed_count < MAX_TARGETS ? scope->listed_count : MAX_TARGETS - 1];
}

/* Whether what follows is a whole value, not an operand or an argument. */
static bool starts_value(struct token previous)
{
    return is_one_of(previous, (const char *[]){"=", ",", ";", "{", "or", "and", NULL});
}

/* Where the expression being read goes. */
static struct name current_target(const struct scope *scope)
{
    if (scope->kind == SCOPE_TABLE && !scope->has_key) {
        char item[16];
        return name_of_element(&scope->table, item, (size_t)snprintf(item, sizeof item, "%d", scope->item));
    }
    return scope->target < scope->target_count ? scope->targets[scope->target] : name_of(NULL);
}

static void end_statement(struct scope *scope)
{
    scope->target_count = scope->listed_count = 0;
}

static bool open_scope(struct parser *parser, enum scope_kind kind)
{
    if (parser->scope == parser->scopes + MAX_DEPTH - 1)
        return false;
    bool is_stored = kind == SCOPE_TABLE && starts_value(parser->previous);
    struct name table = is_stored ? current_target(parser->scope) : name_of(NULL);
    struct scope *scope = ++parser->scope;
    /* Field by field: a scope takes 2 KB, and every bracket opens one. */
    scope->kind = kind;
    scope->function = NO_FUNCTION;
    scope->table = table;
    scope->item = 1;
    scope->has_key = false;
    scope->listed_count = scope->target_count = scope->target = 0;
    for (int i = 0; i < MAX_TARGETS; i++)
        *scope->listed[i].text = '\0';
    return true;
}

static void close_scope(struct parser *parser)
{
    if (parser->scope->function != NO_FUNCTION) {
        struct outline_function *function = &parser->outline->functions.items[parser->scope->function];
        function->last_line = parser->token.line;
        function->end = parser->token.text;
    }
    if (parser->scope > parser->scopes)
        parser->scope--;
    *last_listed(parser->scope) = name_of(NULL);
}

static bool read_function(struct parser *parser)
{
    struct outline_function function = {.first_line = parser->token.line};
    if (starts_value(parser->previous))
        function.name = current_target(parser->scope);
    bool is_local = token_is(parser->previous, "local");
    advance(parser);
    bool is_statement = parser->token.kind == TOKEN_WORD;
    if (is_statement) {
        function.name = name_of(NULL);
        end_statement(parser->scope);
    }
    for (; parser->token.kind == TOKEN_WORD || token_is(parser->token, ".") || token_is(parser->token, ":");
         advance(parser)) {
        function.is_method |= token_is(parser->token, ":");
        if (parser->token.kind == TOKEN_WORD)
            function.name = name_of_field(&function.name, parser->token.text, parser->token.size);
    }
    if (function.is_method)
        name_mark_method(&function.name);
    if (is_local || !is_statement)
        function.first_line = parser->token.line;
    function.start = function.end = parser->token.text;
    function.parameter_count = function.is_method;
    for (; parser->token.kind != TOKEN_END && !token_is(parser->token, ")"); advance(parser)) {
        function.parameter_count += parser->token.kind == TOKEN_WORD;
        function.is_vararg |= token_is(parser->token, "...");
    }
    const struct scope *outer = parser->scope;
    while (outer > parser->scopes && outer->function == NO_FUNCTION)
        outer--;
    if (outer->function != NO_FUNCTION)
        parser->outline->functions.items[outer->function].child_count++;
    if (!open_scope(parser, SCOPE_BLOCK))
        return false;
    parser->scope->function = (ptrdiff_t)parser->outline->functions.count;
    *ARRAY_PUSH(parser->outline->functions) = function;
    return true;
}

/* Takes `[1]`, `["key"]` or `[a.b]` as part of a variable. Returns false for any other index. */
static bool read_simple_index(struct parser *parser)
{
    struct lexer ahead = parser->lexer;
    struct token first = lexer_next(&ahead);
    struct token last = first;
    struct token next = lexer_next(&ahead);
    while (last.kind == TOKEN_WORD && token_is(next, ".")) {
        last = lexer_next(&ahead);
        next = lexer_next(&ahead);
    }
    if (!token_is(next, "]") || (first.kind != TOKEN_STRING && last.kind != TOKEN_WORD))
        return false;
    struct name *variable = last_listed(parser->scope);
    bool starts_item = is_one_of(parser->previous, (const char *[]){"{", ",", ";", NULL});
    const struct name *table = starts_item ? &parser->scope->table : variable;
    *variable = first.kind == TOKEN_STRING
                    ? name_of_field(table, first.text, first.size)
                    : name_of_element(table, first.text, (size_t)(last.text + last.size - first.text));
    parser->lexer = ahead;
    parser->token = next;
    return true;
}

static void read_name(struct parser *parser)
{
    struct scope *scope = parser->scope;
    bool is_field = token_is(parser->previous, ".");
    if (!is_field && !token_is(parser->previous, ","))
        scope->listed_count = 0;
    struct name *variable = last_listed(scope);
    *variable = name_of_field(is_field ? variable : &scope->table, parser->token.text, parser->token.size);
}

static void read_separator(struct scope *scope, bool is_comma)
{
    if (scope->kind == SCOPE_TABLE) {
        scope->item += !scope->has_key;
        scope->has_key = false;
    } else if (is_comma) {
        scope->target++;
        scope->listed_count++;
    } else {
        end_statement(scope);
    }
}

static void read_assignment(struct scope *scope)
{
    scope->target_count = scope->listed_count < MAX_TARGETS ? scope->listed_count + 1 : 0;
    memcpy(scope->targets, scope->listed, (size_t)scope->target_count * sizeof *scope->targets);
    scope->target = scope->listed_count = 0;
    scope->has_key = true;
}

static bool read_word(struct parser *parser)
{
    struct token token = parser->token;
    if (token_is(token, "function"))
        return read_function(parser);
    bool opens = is_one_of(token, (const char *[]){"do", "if", "repeat", NULL});
    if (opens ||
        is_one_of(token, (const char *[]){"return", "local", "for", "in", "while", "else", "elseif", NULL}))
        end_statement(parser->scope);
    else if (token_is(token, "end") || token_is(token, "until"))
        close_scope(parser);
    else
        read_name(parser);
    return !opens || open_scope(parser, SCOPE_BLOCK);
}

static bool read_symbol(struct parser *parser)
{
    switch (parser->token.size == 1 ? *parser->token.text : 0) {
    case '{':
        return open_scope(parser, SCOPE_TABLE);
    case '[':
        return read_simple_index(parser) || open_scope(parser, SCOPE_BRACKETS);
    case '(':
        return open_scope(parser, SCOPE_BRACKETS);
    case '}':
    case ']':
    case ')':
        close_scope(parser);
        break;
    case ',':
    case ';':
        read_separator(parser->scope, *parser->token.text == ',');
        break;
    case '=':
        read_assignment(parser->scope);
        break;
    default:
        break;
    }
    return true;
}

void outline_init(struct outline *outline, const char *text, size_t size)
{
    *outline = (struct outline){.text = text, .end = text + size};
    struct parser parser = {.outline = outline, .scopes = reallocate(NULL, MAX_DEPTH, sizeof *parser.scopes)};
    parser.scope = parser.scopes;
    *parser.scope = (struct scope){.kind = SCOPE_BLOCK, .function = NO_FUNCTION};
    lexer_init(&parser.lexer, text, size);
    for (advance(&parser); parser.token.kind != TOKEN_END; advance(&parser)) {
        if (parser.token.kind == TOKEN_STRING) /* it may end a call, as in `require "a".b` */
            *last_listed(parser.scope) = name_of(NULL);
        else if (!(parser.token.kind == TOKEN_WORD ? read_word : read_symbol)(&parser))
            break;
    }
    outline->line_count = parser.token.line;
    free(parser.scopes);
}

void outline_deinit(struct outline *outline)
{
    word_index_free(outline->words);
    free(outline->functions.items);
}
