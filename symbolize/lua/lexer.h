/* Splits Lua source into tokens, counting lines as LuaJIT does. Takes any bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum token_kind {
    TOKEN_END,
    TOKEN_WORD, /* a name, a keyword or a number */
    TOKEN_STRING,
    TOKEN_SYMBOL
};

/* A string's text is what stands between its delimiters. */
struct token {
    enum token_kind kind;
    uint32_t line;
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
    return token.kind != TOKEN_STRING && token.size == strlen(text) && !memcmp(token.text, text, token.size);
}
