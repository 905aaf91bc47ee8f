#include "symbolize/lua/lexer.h"

#include "symbolize/lua/name_text.h"

static char peek(const struct lexer *lexer, size_t ahead)
{
    if (ahead >= (size_t)(lexer->end - lexer->next))
        return '\0';
    return lexer->next[ahead];
}

static bool is_line_break(char byte)
{
    return byte == '\n' || byte == '\r';
}

/* CR, LF, and either followed by the other each end one line. */
static void advance(struct lexer *lexer)
{
    if (lexer->next == lexer->end)
        return;
    char byte = *lexer->next++;
    if (is_line_break(byte)) {
        lexer->line++;
        lexer->next += is_line_break(peek(lexer, 0)) && peek(lexer, 0) != byte;
    }
}

static void skip_line(struct lexer *lexer)
{
    while (lexer->next < lexer->end && !is_line_break(*lexer->next))
        lexer->next++;
}

void lexer_init(struct lexer *lexer, const char *text, size_t size)
{
    *lexer = (struct lexer){text, text + size, 1};
    if (size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3))
        lexer->next += 3;
    if (peek(lexer, 0) == '#')
        skip_line(lexer);
}

/* The size of a long bracket such as `[==[`, or 0. */
static size_t long_bracket(const struct lexer *lexer, char bracket)
{
    if (peek(lexer, 0) != bracket)
        return 0;
    size_t size = 1;
    while (peek(lexer, size) == '=')
        size++;
    return peek(lexer, size) == bracket ? size + 1 : 0;
}

static struct token long_string(struct lexer *lexer)
{
    size_t bracket = long_bracket(lexer, '[');
    lexer->next += bracket;
    struct token token = {TOKEN_STRING, lexer->line, lexer->next, 0};
    while (lexer->next < lexer->end && long_bracket(lexer, ']') != bracket)
        advance(lexer);
    token.size = (size_t)(lexer->next - token.text);
    if (lexer->next < lexer->end)
        lexer->next += bracket;
    return token;
}

static struct token quoted_string(struct lexer *lexer)
{
    char quote = *lexer->next++;
    struct token token = {TOKEN_STRING, lexer->line, lexer->next, 0};
    while (lexer->next < lexer->end && *lexer->next != quote) {
        lexer->next += *lexer->next == '\\';
        advance(lexer);
    }
    token.size = (size_t)(lexer->next - token.text);
    advance(lexer);
    return token;
}

static void skip_space_and_comments(struct lexer *lexer)
{
    while (lexer->next < lexer->end) {
        if (peek(lexer, 0) == '-' && peek(lexer, 1) == '-') {
            lexer->next += 2;
            if (long_bracket(lexer, '['))
                long_string(lexer);
            else
                skip_line(lexer);
        } else if ((unsigned char)*lexer->next <= ' ') {
            advance(lexer);
        } else {
            return;
        }
    }
}

static size_t symbol_size(const struct lexer *lexer)
{
    char first = peek(lexer, 0);
    if (first == '.' && peek(lexer, 1) == '.')
        return peek(lexer, 2) == '.' ? 3 : 2;
    if (first == ':' && peek(lexer, 1) == ':')
        return 2;
    return peek(lexer, 1) == '=' && strchr("=~<>!", first) ? 2 : 1;
}

struct token lexer_next(struct lexer *lexer)
{
    skip_space_and_comments(lexer);
    struct token token = {TOKEN_END, lexer->line, lexer->next, 0};
    if (lexer->next == lexer->end)
        return token;
    if (*lexer->next == '"' || *lexer->next == '\'')
        return quoted_string(lexer);
    if (long_bracket(lexer, '['))
        return long_string(lexer);
    while (is_word_byte(peek(lexer, token.size)))
        token.size++;
    token.kind = token.size ? TOKEN_WORD : TOKEN_SYMBOL;
    if (!token.size)
        token.size = symbol_size(lexer);
    lexer->next += token.size;
    return token;
}
