#include "cli/dump/value_text.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/allocate.h"
#include "cli/terminal/text.h"
#include "inspect/luajit/table.h"

enum {
    STRING_BYTES = 64,
    INNER_STRING_BYTES = 24,
    TABLE_ENTRIES = 4,
    SEARCHED_SLOTS = 256
};

const char *value_type_name(const struct vm_layout *layout, uint64_t value)
{
    static const char *const names[] = {"nil",     "boolean", "boolean",  "userdata", "string",
                                        "upvalue", "thread",  "proto",    "function", "trace",
                                        "cdata",   "table",   "userdata", "number"};
    return names[type_of_value(layout, value)];
}

static void print_string(FILE *out, struct reader *reader, const struct vm_layout *layout, vm_address string,
                         uint32_t limit)
{
    char bytes[STRING_BYTES];
    uint32_t length = string_length(reader, layout, string), size = length < limit ? length : limit;
    if (!reader_copy(reader, string_text(layout, string), bytes, size)) {
        fputs("(unreadable)", out);
        return;
    }
    fputc('"', out);
    for (uint32_t start = 0, end = 0; start < size; start = ++end) {
        while (end < size && bytes[end] != '"' && bytes[end] != '\\')
            end++;
        char *part = printable_text(bytes + start, end - start);
        fputs(part, out);
        free(part);
        if (end < size)
            fprintf(out, "\\%c", bytes[end]);
    }
    fputc('"', out);
    if (size < length)
        fprintf(out, "... (%" PRIu32 " bytes)", length);
}

/* A variable that compiled code no longer needs may still hold an object that has been freed. */
static bool is_sound(struct reader *reader, const struct vm_layout *layout, uint64_t value)
{
    enum object_type type = type_of_value(layout, value);
    return !type_is_allocated(type) || object_type_of(reader, layout, value_address(layout, value)) == type;
}

static void print_plain(FILE *out, struct reader *reader, const struct vm_layout *layout, uint64_t value,
                        uint32_t string_limit)
{
    enum object_type type = type_of_value(layout, value);
    if (!is_sound(reader, layout, value))
        fputs("(unreadable)", out);
    else if (type == OBJECT_NUMBER)
        fprintf(out, "%.14g", value_as_number(layout, value));
    else if (type == OBJECT_FALSE || type == OBJECT_TRUE)
        fputs(type == OBJECT_TRUE ? "true" : "false", out);
    else if (type == OBJECT_STRING)
        print_string(out, reader, layout, value_address(layout, value), string_limit);
    else if (type_is_allocated(type))
        fprintf(out, "%s: 0x%08" PRIx64, value_type_name(layout, value), value_address(layout, value));
    else
        fputs(value_type_name(layout, value), out);
}

static void print_key(FILE *out, struct reader *reader, const struct vm_layout *layout, uint64_t key)
{
    char name[INNER_STRING_BYTES + 1];
    vm_address string = value_as(layout, key, OBJECT_STRING);
    string_copy(reader, layout, string, name, sizeof name);
    size_t length = 0;
    while (name[length] == '_' || (isascii(name[length]) && (length ? isalnum : isalpha)(name[length])))
        length++;
    if (length && length == string_length(reader, layout, string)) {
        fprintf(out, "%s = ", name);
        return;
    }
    fputc('[', out);
    print_plain(out, reader, layout, key, INNER_STRING_BYTES);
    fputs("] = ", out);
}

static void print_table(FILE *out, struct reader *reader, const struct vm_layout *layout, vm_address table)
{
    struct table_parts parts = table_parts_of(reader, layout, table);
    uint64_t slots = (uint64_t)parts.array_size + parts.node_count;
    uint32_t slot = 0, count = 0, next_index = 1;
    fputc('{', out);
    for (; slot < slots && slot < SEARCHED_SLOTS; slot++) {
        bool is_item = slot < parts.array_size;
        vm_address node = is_item ? 0 : table_node(layout, &parts, slot - parts.array_size);
        uint64_t value = 0;
        if (!reader_copy(reader, is_item ? parts.array + (vm_address)slot * VALUE_SIZE : node, &value,
                         sizeof value))
            break;
        if (type_of_value(layout, value) == OBJECT_NIL)
            continue;
        if (count == TABLE_ENTRIES)
            break;
        fputs(count++ ? ", " : "", out);
        if (!is_item)
            print_key(out, reader, layout, node_key(reader, layout, node));
        else if (slot == next_index)
            next_index++;
        else
            fprintf(out, "[%" PRIu32 "] = ", slot);
        print_plain(out, reader, layout, value, INNER_STRING_BYTES);
    }
    fputs(slot == slots ? "}" : count ? ", ...}" : "...}", out);
}

char *value_text(struct reader *reader, const struct vm_layout *layout, uint64_t value)
{
    char *text = NULL;
    size_t size;
    FILE *out = allocated_or_exit(open_memstream(&text, &size));
    if (type_of_value(layout, value) == OBJECT_TABLE && is_sound(reader, layout, value))
        print_table(out, reader, layout, value_address(layout, value));
    else
        print_plain(out, reader, layout, value, STRING_BYTES);
    fclose(out);
    return text;
}
