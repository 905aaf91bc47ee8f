#include "symbolize/lua/lexer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocate.h"
#include "symbolize/lua/name_text.h"

struct spelling {
    const char *text;
    int kind;
};

/* No two keywords share a slot: the compiler would warn of it. */
#define KEYWORD_SLOT(first, last, size) (((unsigned)(first) + (unsigned)(last) + 8U * (unsigned)(size)) % 64U)

static const struct spelling keywords[64] = {
    [KEYWORD_SLOT('a', 'd', 3)] = {"and", TOKEN_AND},
    [KEYWORD_SLOT('b', 'k', 5)] = {"break", TOKEN_BREAK},
    [KEYWORD_SLOT('d', 'o', 2)] = {"do", TOKEN_DO},
    [KEYWORD_SLOT('e', 'e', 4)] = {"else", TOKEN_ELSE},
    [KEYWORD_SLOT('e', 'f', 6)] = {"elseif", TOKEN_ELSEIF},
    [KEYWORD_SLOT('e', 'd', 3)] = {"end", TOKEN_END},
    [KEYWORD_SLOT('f', 'e', 5)] = {"false", TOKEN_FALSE},
    [KEYWORD_SLOT('f', 'r', 3)] = {"for", TOKEN_FOR},
    [KEYWORD_SLOT('f', 'n', 8)] = {"function", TOKEN_FUNCTION},
    [KEYWORD_SLOT('i', 'f', 2)] = {"if", TOKEN_IF},
    [KEYWORD_SLOT('i', 'n', 2)] = {"in", TOKEN_IN},
    [KEYWORD_SLOT('l', 'l', 5)] = {"local", TOKEN_LOCAL},
    [KEYWORD_SLOT('n', 'l', 3)] = {"nil", TOKEN_NIL},
    [KEYWORD_SLOT('n', 't', 3)] = {"not", TOKEN_NOT},
    [KEYWORD_SLOT('o', 'r', 2)] = {"or", TOKEN_OR},
    [KEYWORD_SLOT('r', 't', 6)] = {"repeat", TOKEN_REPEAT},
    [KEYWORD_SLOT('r', 'n', 6)] = {"return", TOKEN_RETURN},
    [KEYWORD_SLOT('t', 'n', 4)] = {"then", TOKEN_THEN},
    [KEYWORD_SLOT('t', 'e', 4)] = {"true", TOKEN_TRUE},
    [KEYWORD_SLOT('u', 'l', 5)] = {"until", TOKEN_UNTIL},
    [KEYWORD_SLOT('w', 'e', 5)] = {"while", TOKEN_WHILE},
};

/* A symbol that is a prefix of another comes after it. */
static const struct spelling symbols[] = {{"...", TOKEN_DOTS},
                                          {"..", TOKEN_CONCAT},
                                          {"==", TOKEN_EQUAL},
                                          {"~=", TOKEN_NOT_EQUAL},
                                          {"!=", TOKEN_NOT_EQUAL},
                                          {"<=", TOKEN_LESS_EQUAL},
                                          {">=", TOKEN_GREATER_EQUAL},
                                          {"<<", TOKEN_SHIFT_LEFT},
                                          {">>", TOKEN_SHIFT_RIGHT},
                                          {"~>>", TOKEN_SHIFT_ARITHMETIC},
                                          {"::", TOKEN_LABEL},
                                          {"->", TOKEN_ARROW},
                                          {"?.", TOKEN_SAFE_DOT},
                                          {"??", TOKEN_COALESCE},
                                          {"&&", TOKEN_AND},
                                          {"||", TOKEN_OR},
                                          {"!", TOKEN_NOT}};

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

/* Stops at the next line break, or at either of these. */
static void skip_to(struct lexer *lexer, char one, char other)
{
    const char *next = lexer->next;
    while (next < lexer->end && !is_line_break(*next) && *next != one && *next != other)
        next++;
    lexer->next = next;
}

/* Comments are half of many a file. */
static void skip_line(struct lexer *lexer)
{
    enum {
        STRIDE = 256 /* so that a text whose lines end in CR alone is not searched to its end each time */
    };
    for (size_t size = STRIDE; size == STRIDE; lexer->next += size) {
        size = lexer->end - lexer->next < STRIDE ? (size_t)(lexer->end - lexer->next) : STRIDE;
        const char *feed = memchr(lexer->next, '\n', size);
        size = feed ? (size_t)(feed - lexer->next) : size;
        const char *carriage = memchr(lexer->next, '\r', size);
        size = carriage ? (size_t)(carriage - lexer->next) : size;
    }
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

static void skip_long_string(struct lexer *lexer)
{
    size_t bracket = long_bracket(lexer, '[');
    lexer->next += bracket;
    while (lexer->next < lexer->end && long_bracket(lexer, ']') != bracket) {
        advance(lexer);
        skip_to(lexer, ']', ']');
    }
    if (lexer->next < lexer->end)
        lexer->next += bracket;
}

static void skip_quoted_string(struct lexer *lexer)
{
    char quote = *lexer->next++;
    while (lexer->next < lexer->end && *lexer->next != quote) {
        lexer->next += *lexer->next == '\\';
        advance(lexer);
        skip_to(lexer, quote, '\\');
    }
    advance(lexer);
}

static void skip_space_and_comments(struct lexer *lexer)
{
    while (lexer->next < lexer->end) {
        if (*lexer->next == ' ') {
            lexer->next++;
        } else if (*lexer->next == '-' && peek(lexer, 1) == '-') {
            lexer->next += 2;
            if (long_bracket(lexer, '['))
                skip_long_string(lexer);
            else
                skip_line(lexer);
        } else if ((unsigned char)*lexer->next <= ' ') {
            advance(lexer);
        } else {
            return;
        }
    }
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static void skip_number(struct lexer *lexer)
{
    char exponent = (peek(lexer, 1) | 0x20) == 'x' ? 'p' : 'e';
    char previous = 0;
    for (char byte; is_word_byte(byte = peek(lexer, 0)) || byte == '.' ||
                    ((byte == '-' || byte == '+') && (previous | 0x20) == exponent);
         lexer->next++)
        previous = byte;
}

static int read_word(struct lexer *lexer)
{
    const char *start = lexer->next, *end = start + 1;
    while (end < lexer->end && is_word_byte(*end))
        end++;
    lexer->next = end;
    const struct spelling *keyword = &keywords[KEYWORD_SLOT(*start, end[-1], end - start)];
    const char *letter = keyword->text;
    while (letter && start < end && *letter == *start) {
        letter++;
        start++;
    }
    return start == end && !*letter ? keyword->kind : TOKEN_NAME;
}

/* What the second character of a symbol may be. */
static bool may_continue_symbol(char byte)
{
    return byte == '.' || byte == '=' || byte == '<' || byte == '>' || byte == ':' || byte == '?' ||
           byte == '&' || byte == '|';
}

static int read_symbol(struct lexer *lexer)
{
    bool may_be_listed = *lexer->next == '!' || may_continue_symbol(peek(lexer, 1));
    for (size_t i = 0; may_be_listed && i < COUNT_OF(symbols); i++) {
        const char *text = symbols[i].text;
        size_t size = 0;
        while (text[size] && text[size] == peek(lexer, size))
            size++;
        if (!text[size]) {
            lexer->next += size;
            return symbols[i].kind;
        }
    }
    return *lexer->next++;
}

static int read_token(struct lexer *lexer)
{
    if (lexer->next == lexer->end)
        return TOKEN_EOF;
    char first = *lexer->next;
    if (is_digit(first) || (first == '.' && is_digit(peek(lexer, 1)))) {
        skip_number(lexer);
        return TOKEN_NUMBER;
    }
    if (is_word_byte(first))
        return read_word(lexer);
    if (first == '"' || first == '\'')
        skip_quoted_string(lexer);
    else if (long_bracket(lexer, '['))
        skip_long_string(lexer);
    else
        return read_symbol(lexer);
    return TOKEN_STRING;
}

struct token lexer_next(struct lexer *lexer)
{
    skip_space_and_comments(lexer);
    struct token token = {.line = lexer->line, .text = lexer->next};
    token.kind = read_token(lexer);
    token.last_line = lexer->line;
    token.size = (size_t)(lexer->next - token.text);
    return token;
}

static uint32_t read_digits(struct lexer *lexer, uint32_t base, int most)
{
    uint32_t value = 0;
    for (char byte;
         most-- && (is_digit(byte = peek(lexer, 0)) || (base == 16 && isxdigit((unsigned char)byte)));
         lexer->next++)
        value = value * base + (uint32_t)(is_digit(byte) ? byte - '0' : (byte | 0x20) - 'a' + 10);
    return value;
}

static size_t encode_utf8(uint32_t code, char out[static 4])
{
    static const uint8_t first_bits[] = {0, 0xc0, 0xe0, 0xf0};
    size_t more = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = more; i; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(first_bits[more] | code);
    return more + 1;
}

/* Reads what follows a backslash. Returns how many bytes it stands for. */
static size_t read_escape(struct lexer *lexer, char out[static 4])
{
    static const char letters[] = "abfnrtv\r", meanings[] = "\a\b\f\n\r\t\v\n";
    char letter = peek(lexer, 0);
    if (is_digit(letter)) {
        *out = (char)read_digits(lexer, 10, 3);
        return 1;
    }
    advance(lexer);
    if (letter == 'z') {
        while (isspace((unsigned char)peek(lexer, 0)))
            lexer->next++;
        return 0;
    }
    if (letter == 'u') {
        advance(lexer);
        size_t size = encode_utf8(read_digits(lexer, 16, INT32_MAX), out);
        advance(lexer);
        return size;
    }
    const char *known = letter ? strchr(letters, letter) : NULL;
    *out = (char)(letter == 'x' ? (char)read_digits(lexer, 16, 2)
                  : known       ? meanings[known - letters]
                                : letter);
    return 1;
}

size_t token_string(struct token token, char *out, size_t capacity)
{
    struct lexer lexer = {token.text, token.text + token.size, 0};
    size_t bracket = long_bracket(&lexer, '[');
    size_t delimiter = bracket ? bracket : 1;
    if (token.size < 2 * delimiter)
        return 0;
    lexer.next += delimiter;
    lexer.end -= delimiter;
    if (bracket && is_line_break(peek(&lexer, 0)))
        advance(&lexer);
    size_t size = 0;
    while (lexer.next < lexer.end && size < capacity) {
        char bytes[4] = {(char)(is_line_break(*lexer.next) ? '\n' : *lexer.next)};
        advance(&lexer);
        size_t count = *bytes == '\\' && !bracket ? read_escape(&lexer, bytes) : 1;
        for (size_t i = 0; i < count && size < capacity; i++)
            out[size++] = bytes[i];
    }
    return size;
}

bool token_number(struct token token, double *out)
{
    char text[400];
    size_t size = 0;
    for (size_t i = 0; i < token.size && size < sizeof text - 1; i++) {
        if (token.text[i] != '_')
            text[size++] = token.text[i];
    }
    text[size] = '\0';
    char *end;
    *out = size > 1 && (text[1] | 0x20) == 'b' ? (double)strtoull(text + 2, &end, 2) : strtod(text, &end);
    return !*end;
}
