#include "cli/terminal/text.h"

#include "base/allocate.h"

#include <locale.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* Returns the size of the character at `bytes`, or 0 if they are not UTF-8. */
static size_t decode(const uint8_t *bytes, size_t left, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size > left)
        return 0;
    *character &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < least[size] || *character > 0x10ffff || surrogate ? 0 : size;
}

/* Also what breaks a line or reorders it, and what XML cannot hold. */
static bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069) ||
           character == 0xfffe || character == 0xffff;
}

static char *put_escape(char *out, uint8_t byte)
{
    static const char digits[] = "0123456789abcdef";
    *out++ = '\\';
    if (byte == '\n' || byte == '\r' || byte == '\t') {
        *out++ = (char)(byte == '\n' ? 'n' : byte == '\r' ? 'r' : 't');
        return out;
    }
    *out++ = 'x';
    *out++ = digits[byte >> 4];
    *out++ = digits[byte & 0xf];
    return out;
}

char *printable_text(const void *bytes, size_t size)
{
    const uint8_t *in = bytes;
    char *text = allocate(size + 1, sizeof "\\xff" - 1);
    char *out = text;
    for (size_t at = 0; at < size;) {
        uint32_t character;
        size_t length = decode(in + at, size - at, &character);
        if (length && !is_control(character)) {
            out = mempcpy(out, in + at, length);
            at += length;
        } else {
            out = put_escape(out, in[at++]);
        }
    }
    return reallocate(text, (size_t)(out - text) + 1, 1);
}

char *format_text_list(const char *format, va_list values)
{
    va_list measured;
    va_copy(measured, values);
    int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    size_t size = length > 0 ? (size_t)length + 1 : 1;
    char *text = allocate(size, 1);
    vsnprintf(text, size, format, values);
    return text;
}

char *format_printable_list(const char *format, va_list values)
{
    char *raw = format_text_list(format, values);
    char *text = printable_text(raw, strlen(raw));
    free(raw);
    return text;
}

/* The process stays in the C locale, where wcwidth knows only ASCII. */
static size_t wide_character_width(uint32_t character)
{
    static locale_t unicode;
    if (!unicode)
        unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(unicode);
    int width = wcwidth((wchar_t)character);
    uselocale(previous);
    return width < 0 ? 1 : (size_t)width;
}

/* Steps over one character, and returns its width. */
static size_t advance(const char **text)
{
    uint32_t character;
    size_t size = decode((const uint8_t *)*text, 4, &character); /* the NUL stops it */
    *text += size ? size : 1;
    return size > 1 ? wide_character_width(character) : 1;
}

static size_t span_width(const char *text, const char *end)
{
    size_t width = 0;
    while (text < end)
        width += advance(&text);
    return width;
}

size_t text_width(const char *text)
{
    return span_width(text, text + strlen(text));
}

size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; (text = strchr(text, '\n')); text++)
        count++;
    return count;
}

static char *cut_in_the_middle(const char *text, size_t width)
{
    static const char gap[] = "...";
    const size_t whole = text_width(text);
    size_t rest = whole;
    if (rest <= width || width < sizeof gap)
        return copy_text(text);
    size_t room = width - strlen(gap);
    const char *head_end = text;
    const char *tail = text;
    size_t head_width = 0;
    while (head_width + rest > room) {
        size_t step = advance(&tail);
        rest -= step;
        if (whole - rest <= room / 2) {
            head_width += step;
            head_end = tail;
        }
    }
    return format_text("%.*s%s%s", (int)(head_end - text), text, gap, tail);
}

/* The end of a path is the most informative, so drop its leading folders first. */
char *text_shortened(const char *text, size_t width)
{
    /* A function's name may hold a route, as in `get("/cart") (app/shop.lua:3)`. */
    const char *place = strstr(text, " (");
    const char *slash = strchr(place && strchr(place, '/') ? place : text, '/');
    if (!slash || text_width(text) <= width)
        return cut_in_the_middle(text, width);
    const char *path = slash;
    while (path > text && path[-1] != ' ' && path[-1] != '(')
        path--;
    const char *last = memrchr(slash, '/', strcspn(slash, " "));
    size_t fixed = span_width(text, path) + strlen("...");
    while (slash < last && fixed + text_width(slash) > width)
        slash = strchr(slash + 1, '/');
    if (slash - path <= (ptrdiff_t)strlen("..."))
        return cut_in_the_middle(text, width);
    char *shorter = format_text("%.*s...%s", (int)(path - text), text, slash);
    char *fitted = cut_in_the_middle(shorter, width);
    free(shorter);
    return fitted;
}

void print_wrapped(FILE *out, const char *text, size_t column, size_t indent, size_t width)
{
    bool line_has_word = false;
    while (*text) {
        size_t size = strcspn(text, " \n");
        size_t word_width = span_width(text, text + size);
        if (line_has_word && column + 1 + word_width > width) {
            fprintf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (line_has_word) {
            fputc(' ', out);
            column++;
        }
        fwrite(text, 1, size, out);
        column += word_width;
        line_has_word = text[size] != '\n';
        if (!line_has_word) {
            fputc('\n', out);
            column = 0;
        }
        text += size + (text[size] != '\0');
    }
    fputc('\n', out);
}

char *shell_word(const char *text)
{
    char *plain = printable_text(text, strlen(text));
    if (*plain &&
        !plain[strspn(plain, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+/,:")])
        return plain;
    char *word = allocate(4 * strlen(plain) + 3, 1), *next = word;
    *next++ = '\'';
    for (const char *at = plain; *at; at++) {
        if (*at == '\'')
            next = stpcpy(next, "'\\'");
        *next++ = *at;
    }
    *next = '\'';
    free(plain);
    return word;
}
