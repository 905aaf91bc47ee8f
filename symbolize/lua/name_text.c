#include "symbolize/lua/name_text.h"

#include <string.h>

#include "contract/record_prototype.h"

bool is_identifier(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (!is_word_byte(text[i]))
            return false;
    }
    return size && (*text < '0' || *text > '9');
}

struct name name_of(const char *text)
{
    struct name name = {0};
    if (text)
        memcpy(name.text, text, strnlen(text, sizeof name.text - 1));
    return name;
}

static struct name join(const struct name *table, const char *before, const char *key, size_t size,
                        const char *after)
{
    char text[2 * NAME_CAPACITY];
    size = strnlen(key, size < PROTOTYPE_MAX_CONSTANT_TEXT ? size : PROTOTYPE_MAX_CONSTANT_TEXT);
    stpcpy(mempcpy(stpcpy(stpcpy(text, table->text), before), key, size), after);
    const char *start = text;
    while (strlen(start) >= NAME_CAPACITY && strpbrk(start + 1, ".["))
        start = strpbrk(start + 1, ".[");
    return name_of(start + (*start == '.'));
}

struct name name_of_field(const struct name *table, const char *key, size_t size)
{
    if (!is_identifier(key, size))
        return join(table, "[\"", key, size, "\"]");
    return join(table, *table->text ? "." : "", key, size, "");
}

struct name name_of_element(const struct name *table, const char *index, size_t size)
{
    return *table->text ? join(table, "[", index, size, "]") : *table;
}

const char *name_last_part(const struct name *name)
{
    const char *part = name->text + strlen(name->text);
    while (part > name->text && is_word_byte(part[-1]))
        part--;
    return *part ? part : name->text;
}

void name_mark_method(struct name *name)
{
    char *dot = strrchr(name->text, '.');
    if (dot && is_identifier(dot + 1, strlen(dot + 1)))
        *dot = ':';
}

bool names_agree(const struct name *a, const struct name *b)
{
    struct name left = *a;
    struct name right = *b;
    if (!strchr(left.text, ':'))
        name_mark_method(&left);
    if (!strchr(right.text, ':'))
        name_mark_method(&right);
    return !strcmp(left.text, right.text);
}
