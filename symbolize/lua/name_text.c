#include "symbolize/lua/name_text.h"

#include <stdio.h>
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

/* Drops leading parts until the rest fits. */
static struct name name_of_end(const char *text)
{
    while (strlen(text) >= NAME_CAPACITY && strpbrk(text + 1, ".["))
        text = strpbrk(text + 1, ".[");
    return name_of(text + (*text == '.'));
}

static struct name join(const struct name *table, const char *before, const char *key, size_t size,
                        const char *after)
{
    char text[2 * NAME_CAPACITY];
    size = strnlen(key, size < PROTOTYPE_MAX_CONSTANT_TEXT ? size : PROTOTYPE_MAX_CONSTANT_TEXT);
    stpcpy(mempcpy(stpcpy(stpcpy(text, table->text), before), key, size), after);
    return name_of_end(text);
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

bool names_agree(const struct name *fuller, const struct name *name)
{
    size_t size = strlen(name->text), fuller_size = strlen(fuller->text);
    if (!size || size > fuller_size)
        return size == fuller_size;
    const char *end = fuller->text + fuller_size - size;
    for (size_t i = 0; i < size; i++) {
        if (end[i] != name->text[i] && !(strchr(".:", end[i]) && strchr(".:", name->text[i])))
            return false;
    }
    return end == fuller->text || *end == '[' || strchr(".:", end[-1]);
}

struct name name_of_member(const struct name *table, const struct name *path)
{
    if (!*path->text)
        return *table;
    char text[2 * NAME_CAPACITY + 1];
    stpcpy(stpcpy(stpcpy(text, table->text), *table->text && *path->text != '[' ? "." : ""), path->text);
    return name_of_end(text);
}

static struct name name_between(const char *before, const char *middle, const char *after)
{
    struct name name = {0};
    if (*middle && strlen(before) + strlen(middle) + strlen(after) < sizeof name.text)
        stpcpy(stpcpy(stpcpy(name.text, before), middle), after);
    return name;
}

struct name name_of_argument(const struct name *callee, const struct name *labels)
{
    struct name list = name_between("(", labels->text, ")");
    struct name call = *list.text ? name_between("", callee->text, list.text) : list;
    return *call.text ? call : name_between("<passed to ", callee->text, ">");
}

void name_add_label(struct name *labels, const char *text, size_t size)
{
    enum {
        MAX_LABEL_SIZE = 40,
        MAX_LABELS_SIZE = 72
    };
    size_t shown = 0, used = strlen(labels->text);
    while (
        shown < size && shown < MAX_LABEL_SIZE && (unsigned char)text[shown] >= ' ' &&
        !(text[shown] == ' ' && shown + 1 < size && text[shown + 1] == '(')) /* that starts a frame's place */
        shown++;
    while (shown && shown < size && ((unsigned char)text[shown] & 0xc0) == 0x80)
        shown--;
    if (shown && used + shown < MAX_LABELS_SIZE)
        snprintf(labels->text + used, sizeof labels->text - used, "%s\"%.*s%s\"", used ? ", " : "",
                 (int)shown, text, shown < size ? "..." : "");
}

struct name name_of_result(const struct name *maker)
{
    return name_between("<returned by ", maker->text, ">");
}

struct name name_of_shared(const struct name *one)
{
    return name_between("<shared by ", one->text, " and others>");
}

bool name_is_description(const struct name *name)
{
    return *name->text == '<' || (*name->text && name->text[strlen(name->text) - 1] == ')');
}
