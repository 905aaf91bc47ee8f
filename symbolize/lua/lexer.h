/* Splits Lua source into tokens, counting lines as LuaJIT does. Takes any bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A symbol of one character has that character as its kind. `&&`, `||`, `!` and `!=` count as the operators
 * that they stand for. The soft keywords `goto`, `const` and `continue` are names. */
enum token_kind {
    TOKEN_EOF = 256,
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_AND,
    TOKEN_BREAK,
    TOKEN_DO,
    TOKEN_ELSE,
    TOKEN_ELSEIF,
    TOKEN_END,
    TOKEN_FALSE,
    TOKEN_FOR,
    TOKEN_FUNCTION,
    TOKEN_IF,
    TOKEN_IN,
    TOKEN_LOCAL,
    TOKEN_NIL,
    TOKEN_NOT,
    TOKEN_OR,
    TOKEN_REPEAT,
    TOKEN_RETURN,
    TOKEN_THEN,
    TOKEN_TRUE,
    TOKEN_UNTIL,
    TOKEN_WHILE,
    TOKEN_CONCAT,
    TOKEN_DOTS,
    TOKEN_EQUAL,
    TOKEN_NOT_EQUAL,
    TOKEN_LESS_EQUAL,
    TOKEN_GREATER_EQUAL,
    TOKEN_SHIFT_LEFT,
    TOKEN_SHIFT_RIGHT,
    TOKEN_SHIFT_ARITHMETIC,
    TOKEN_LABEL,
    TOKEN_ARROW,
    TOKEN_SAFE_DOT,
    TOKEN_COALESCE
};

/* A string's text includes its delimiters. */
struct token {
    int kind;
    uint32_t line, last_line;
    const char *text;
    size_t size;
};

struct lexer {
    const char *next, *end;
    uint32_t line;
};

/* Skips a byte order mark and a `#!` line. */
void lexer_init(struct lexer *lexer, const char *text, size_t size);
struct token lexer_next(struct lexer *lexer);

static inline bool token_is(struct token token, const char *text)
{
    return token.size == strlen(text) && !memcmp(token.text, text, strlen(text));
}

/* Writes the start of the string that a TOKEN_STRING stands for, with no NUL after it. Returns its size. */
size_t token_string(struct token token, char *out, size_t capacity);

/* Returns false for a TOKEN_NUMBER that stands for a cdata, such as 1LL. */
bool token_number(struct token token, double *out);
