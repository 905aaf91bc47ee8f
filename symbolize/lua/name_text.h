/* Builds the names of Lua functions, so that all kinds of evidence spell them alike. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    NAME_CAPACITY = 120
};

/* Empty when zeroed, which stands for no name. A name that grows too long loses its start. */
struct name {
    char text[NAME_CAPACITY];
};

static inline bool is_word_byte(char byte)
{
    return (unsigned char)byte >= 0x80 || byte == '_' || (byte >= '0' && byte <= '9') ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

bool is_identifier(const char *text, size_t size);

/* Takes NULL for no name. */
struct name name_of(const char *text);

/* `table.key`, `table["a key"]`, or `key` if the table has no name. */
struct name name_of_field(const struct name *table, const char *key, size_t size);

/* `table[index]`, or no name if the table has none. */
struct name name_of_element(const struct name *table, const char *index, size_t size);

/* `table.path`, for a path within a table such as `hooks.save` or `[2].run`. */
struct name name_of_member(const struct name *table, const struct name *path);

/* A function that is passed to `callee`. With `labels`, the strings that come before it in the call, that is
 * `router.get("/orders")`; else `<passed to table.sort>`. No name if the callee has none. */
struct name name_of_argument(const struct name *callee, const struct name *labels);

/* Adds a string to those of a call, if there is room. */
void name_add_label(struct name *labels, const char *text, size_t size);

/* `<returned by maker>`, or no name if the maker has none. */
struct name name_of_result(const struct name *maker);

/* `<shared by list.map and others>`, for the code of closures that go by different names. */
struct name name_of_shared(const struct name *one);

/* Whether the name describes how the function is used, because it is not stored anywhere. */
bool name_is_description(const struct name *name);

/* `area` of `Shape.area` or `Shape:area`. It points into `name`. */
const char *name_last_part(const struct name *name);

/* Turns `Shape.area` into `Shape:area`. */
void name_mark_method(struct name *name);

/* Whether `fuller` is `name`, or ends with it as `Cow:speak` does with `speak`. `:` counts as `.`. */
bool names_agree(const struct name *fuller, const struct name *name);
