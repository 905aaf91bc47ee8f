/* What the parser's files share: parser.c reads statements and functions, parser_expressions.c the rest.
 *
 * One pass does one of two jobs. It lists and names all functions, through `definitions`; or it collects the
 * facts of a single one. */
#pragma once

#include "symbolize/lua/definitions.h"

enum {
    PARSER_MAX_DEPTH = 250 /* LuaJIT's gives up at 200 */
};

struct parser {
    struct lexer lexer;
    struct token previous, token;
    uint32_t depth;

    struct definitions definitions; /* its outline is NULL while facts are collected */
    uint32_t function;              /* as outline_function.parent */

    struct text_facts *facts;    /* NULL unless the code at hand is that of the wanted function */
    const struct outline *known; /* while facts are collected: it says where the other functions end */
    ARRAY(struct token) locals;
    uint32_t first_line;
    bool is_stripped;
};

enum value_kind {
    VALUE_OTHER,
    VALUE_LOCAL,
    VALUE_PRIMITIVE,
    VALUE_CDATA,
    VALUE_NUMBER,
    VALUE_STRING
};

/* What is known of an expression. A constant becomes a fact only when it is used, because it may
 * still be folded. */
struct value {
    enum value_kind kind;
    double number;
    struct token token;        /* a string, a local's name, or a table's first string */
    struct text_span variable; /* its text from the last call or odd index on, as `.run` of `f(x).run` */
    struct held_functions functions;
};

static inline void advance(struct parser *parser)
{
    parser->previous = parser->token;
    parser->token = lexer_next(&parser->lexer);
}

static inline bool accept(struct parser *parser, int kind)
{
    bool is_next = parser->token.kind == kind;
    if (is_next)
        advance(parser);
    return is_next;
}

static inline struct token token_after_next(const struct parser *parser)
{
    struct lexer ahead = parser->lexer;
    return lexer_next(&ahead);
}

/* Whether the token after the next is of a kind that starts with `first`. One byte rules most out. */
static inline bool is_followed_by(const struct parser *parser, char first, int kind)
{
    const char *next = parser->lexer.next, *end = parser->lexer.end;
    next += next < end && *next == ' ';
    bool is_ruled_out = (next < end) && (*next > ' ') && *next != '-' && *next != first;
    return !is_ruled_out && token_after_next(parser).kind == kind;
}

static inline const char *end_of_previous(const struct parser *parser)
{
    return parser->previous.text ? parser->previous.text + parser->previous.size : parser->token.text;
}

/* Returns false, having skipped the rest of the text, if it is nested too deeply.
 * Else lower `depth` later. */
bool parser_descend(struct parser *parser);

enum need {
    ALLOWED,
    REQUIRED
};

/* These add a fact on the line of the last token. */
void note(struct parser *parser, enum need need, uint32_t hash);
void note_name(struct parser *parser, enum need need, enum fact_kind kind, struct token name);
void note_operation(struct parser *parser, enum need need, enum operation operation);
void note_constant(struct parser *parser, enum need need, const struct value *value);

enum expression_flag {
    NO_METHOD_CALL = 1 /* before the `:` of `a ? b : c` */
};

struct value parse_expression(struct parser *parser, unsigned flags);
/* A name or an expression in brackets, with the fields, indexes and calls after it. */
struct value parse_suffixed(struct parser *parser, unsigned flags);
/* Takes the name that was just read. */
struct value value_of_name(struct parser *parser);
/* If an assignment such as `+=` follows, reads it. */
void parse_compound_assignment(struct parser *parser, struct value target);

/* From its parameters on: `(a, b) ... end`, `|a, b| -> ...` or `a -> ...`. */
struct held_functions parse_function(struct parser *parser, uint32_t first_line, bool is_method,
                                     unsigned flags);
