#include "symbolize/lua/chunk_name.h"

#include <string.h>

#include "base/allocate.h"
#include "symbolize/lua/module_path.h"

enum {
    MAX_PATH_SHOWN = 240,
    MAX_LABEL_SHOWN = 80,
    MAX_SOURCE_SHOWN = 40
};

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* Puts the text's start on one line, between `before` and `after`. */
static char *excerpt(const char *before, const char *text, size_t limit, const char *after)
{
    char line[MAX_LABEL_SHOWN + 4];
    size_t size = 0;
    text += strspn(text, " \t\r\n");
    for (; *text && size < limit + (continues_character(*text) ? 3 : 0); text++) {
        if ((unsigned char)*text > ' ')
            line[size++] = *text;
        else if (size && line[size - 1] != ' ')
            line[size++] = ' ';
    }
    size -= size && line[size - 1] == ' ';
    return format_text("%s%.*s%s%s", before, (int)size, line, text[strspn(text, " \t\r\n")] ? "..." : "",
                       after);
}

/* Hosts often pass a module's name or a path with no leading '@' or '='. */
static bool is_bare_path(const char *text)
{
    size_t size = 0;
    while (is_word_byte(text[size]) || (text[size] && strchr("/.-", text[size])))
        size++;
    return size && size <= MAX_PATH_SHOWN && !text[size] && *text != '-';
}

const char *chunk_path(const char *name)
{
    if (*name == '@')
        return name[1] ? name + 1 : NULL;
    return is_bare_path(name) ? name : NULL;
}

bool chunk_name_is_source(const char *name)
{
    char first = *name;
    return first != '@' && first != '=' && first != BYTECODE_MARK && !is_bare_path(name);
}

struct name chunk_module(const char *name)
{
    if (chunk_path(name))
        return module_of_path(chunk_path(name));
    /* The host's label for the chunk, without the location: "=content_by_lua(nginx.conf:28)". */
    struct name word = name_of(*name == '=' ? name + 1 : NULL);
    word.text[strcspn(word.text, "(")] = '\0';
    return is_bare_path(word.text) && strcmp(name, "=stdin") != 0 ? word : name_of(NULL);
}

char *chunk_label(const char *name)
{
    const char *path = chunk_path(name);
    if (path && strlen(path) > MAX_PATH_SHOWN) {
        path += strlen(path) - MAX_PATH_SHOWN;
        while (continues_character(*path))
            path++;
        return format_text("...%s", path);
    }
    if (path)
        return copy_text(path);
    if (*name == BYTECODE_MARK || !strcmp(name, "=?"))
        return copy_text("[bytecode]");
    if (chunk_name_is_source(name))
        return excerpt("[string \"", name, MAX_SOURCE_SHOWN, "\"]");
    return name[1] ? excerpt("", name + 1, MAX_LABEL_SHOWN, "") : copy_text("?");
}

bool is_main_chunk(const struct prototype *prototype)
{
    const struct prototype_shape *shape = &prototype->shape;
    return !shape->first_line && shape->flags & PROTOTYPE_VARARG && !shape->parameter_count &&
           !shape->upvalue_count;
}

struct name bytecode_builtin_name(const struct prototype *prototype)
{
    /* Their line is -1, and their chunk name is their key in the library. */
    static const char *const known[] = {"math.deg",       "math.rad",   "string.len",   "table.foreach",
                                        "table.foreachi", "table.getn", "table.remove", "table.move"};
    if (prototype->shape.first_line != UINT32_MAX)
        return name_of(NULL);
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (!strcmp(strchr(known[i], '.') + 1, prototype->chunk_name))
            return name_of(known[i]);
    }
    return name_of(prototype->chunk_name);
}
