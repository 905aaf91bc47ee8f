#include "inspect/layout/layout_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "contract/vm_state.h"
#include "inspect/layout/layout_members.h"

enum {
    FORMAT = 1,
    MAX_FILE_SIZE = 256 * 1024,
    MAX_STATE_OFFSET = 16 * 1024 - 8,
    MAX_OBJECT_OFFSET = 248,
};

struct parser {
    const char *path;
    unsigned line; /* 0 for what concerns the whole file */
    bool has_format;
    struct vm_description *out;
    char *error;
    size_t error_size;
};

#define NAMES(member)                                                                                        \
    offsetof(struct vm_description, member), sizeof((struct vm_description *)0)->member,                     \
        sizeof((struct vm_description *)0)->member[0]

static const struct name_table {
    const char *prefix;
    size_t offset, size, stride;
} name_tables[] = {
    {"builtin.", NAMES(builtin_names)},
    {"bytecode.", NAMES(opcode_names)},
    {"ir.", NAMES(ir_opcode_names)},
    {"trace_error.", NAMES(trace_errors)},
    {0},
};

__attribute__((format(printf, 2, 3))) static bool fail(const struct parser *parser, const char *format, ...)
{
    char cause[160];
    char place[24] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (parser->line)
        (void)snprintf(place, sizeof place, ", line %u", parser->line);
    (void)snprintf(parser->error, parser->error_size, "layout file %s%s: %s", parser->path, place, cause);
    return false;
}

static bool parse_number(const char *text, long low, long high, long *out)
{
    char *end;
    bool is_hexadecimal = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
    *out = strtol(text, &end, is_hexadecimal ? 16 : 10);
    return end != text && *end == '\0' && *out >= low && *out <= high;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool fail_as_repeated(const struct parser *parser, const char *name)
{
    return fail(parser, "%s was given another value before: keep one of the two lines", name);
}

static bool set_member(const struct parser *parser, const struct layout_member *member, const char *text)
{
    const char *name = member->name;
    bool is_flag = !strchr(name, '.');
    long low = strstr(name, ".size") || strstr(name, "node_size") || strstr(name, "offset_size") ? 1 : 0;
    long high =
        starts_with(name, "global.") || starts_with(name, "jit.") ? MAX_STATE_OFFSET : MAX_OBJECT_OFFSET;
    long value = LAYOUT_ABSENT;
    if (is_flag && !parse_number(text, 0, 1, &value))
        return fail(parser, "%s is \"%.20s\": give 0 or 1", name, text);
    if (!is_flag && strcmp(text, "absent") != 0 && !parse_number(text, low, high, &value))
        return fail(parser, "%s is \"%.20s\": give a number from %ld to %ld, or \"absent\"", name, text, low,
                    high);
    int32_t *field = member_in(&parser->out->layout, member);
    if (*field != LAYOUT_NOT_GIVEN && *field != value)
        return fail_as_repeated(parser, name);
    *field = (int32_t)value;
    return true;
}

static bool set_state(const struct parser *parser, const char *name, const char *text)
{
    long index;
    if (!parse_number(name + strlen("state."), 0, VM_MAX_STATES - 1, &index))
        return fail(parser, "there is no \"%.40s\": number the states from 0 to %d", name, VM_MAX_STATES - 1);
    uint8_t *field = &parser->out->layout.states[index];
    for (enum vm_state state = 0; state < VM_STATE_COUNT; state++) {
        if (strcmp(text, vm_state_name(state)) != 0)
            continue;
        if (*field != STATE_NOT_GIVEN && *field != state)
            return fail_as_repeated(parser, name);
        *field = (uint8_t)state;
        return true;
    }
    return fail(parser,
                "%s is \"%.20s\": give interpreter, builtin, c, gc, exit, record, optimize or assemble", name,
                text);
}

static bool set_name(const struct parser *parser, const struct name_table *table, const char *name,
                     const char *text)
{
    long index;
    long last = (long)(table->size / table->stride) - 1;
    if (!parse_number(name + strlen(table->prefix), 0, last, &index))
        return fail(parser, "there is no \"%.40s\": number them from 0 to %ld", name, last);
    if (!*text || strlen(text) >= table->stride)
        return fail(parser, "%s needs a text of 1 to %zu characters", name, table->stride - 1);
    char *field = (char *)parser->out + table->offset + (size_t)index * table->stride;
    if (*field && strcmp(field, text) != 0)
        return fail_as_repeated(parser, name);
    memcpy(field, text, strlen(text) + 1);
    return true;
}

static bool set_value(struct parser *parser, const char *name, const char *text)
{
    long format;
    if (strcmp(name, "format") == 0) {
        parser->has_format = true;
        return parse_number(text, FORMAT, FORMAT, &format) ||
               fail(parser,
                    "the format is \"%.20s\", and this ljprof reads %d: make the file again with its "
                    "ljprof-layout",
                    text, FORMAT);
    }
    const struct layout_member *member = member_named(name);
    if (member)
        return set_member(parser, member, text);
    if (starts_with(name, "state."))
        return set_state(parser, name, text);
    for (const struct name_table *table = name_tables; table->prefix; table++)
        if (starts_with(name, table->prefix))
            return set_name(parser, table, name, text);
    return fail(parser, "there is no \"%.40s\": correct the name, or make the file again with ljprof-layout",
                name);
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        length--;
    text[length] = '\0';
    return text;
}

static bool parse_line(struct parser *parser, char *line)
{
    line[strcspn(line, "#")] = '\0';
    line = trim(line);
    if (!*line)
        return true;
    /* Reject unprintable bytes: the text may end up in a message or a frame's name. */
    for (const char *letter = line; *letter; letter++)
        if ((*letter < ' ' || *letter > '~') && *letter != '\t')
            return fail(parser, "byte 0x%02x is not printable ASCII: remove it", (uint8_t)*letter);
    char *equals = strchr(line, '=');
    if (!equals)
        return fail(parser, "\"%.40s\" has no \"=\": write NAME = VALUE, or start a comment with #", line);
    *equals = '\0';
    return set_value(parser, trim(line), trim(equals + 1));
}

static bool parse_text(struct parser *parser, char *text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    while (*text) {
        char *end = text + strcspn(text, "\r\n");
        char *next = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        parser->line++;
        if (!parse_line(parser, text))
            return false;
        text = next;
    }
    parser->line = 0;
    return parser->has_format ||
           fail(parser, "it has no line \"format = %d\": make the file with ljprof-layout", FORMAT);
}

/* Every profiled process reads the file anew, so a pipe will not do.
 * `text` is zeroed and has room for a NUL. */
static bool read_text(const struct parser *parser, char *text)
{
    int descriptor = open(parser->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return fail(parser, "%s: check the path, or make the file with ljprof-layout", strerror(errno));
    struct stat status;
    bool is_file =
        fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size < MAX_FILE_SIZE;
    ssize_t size = is_file ? read(descriptor, text, (size_t)status.st_size) : -1;
    close(descriptor);
    if (size < 0 || size != status.st_size)
        return fail(parser, "it is not a regular file of under %d KB: give the one that ljprof-layout made",
                    MAX_FILE_SIZE / 1024);
    return strlen(text) == (size_t)size ||
           fail(parser, "it is binary or UTF-16: save it as ASCII or UTF-8 text");
}

bool layout_file_read(const char *path, struct vm_description *out, char *error, size_t error_size)
{
    struct parser parser = {.path = path, .out = out, .error = error, .error_size = error_size};
    *error = '\0';
    memset(out, 0, sizeof *out);
    memset(out->layout.states, STATE_NOT_GIVEN, sizeof out->layout.states);
    for (const struct layout_member *member = layout_members; member->name; member++)
        *member_in(&out->layout, member) = LAYOUT_NOT_GIVEN;
    char *text = mmap(NULL, MAX_FILE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (text == MAP_FAILED)
        return fail(&parser, "there is no memory to read it");
    bool parsed = read_text(&parser, text) && parse_text(&parser, text);
    munmap(text, MAX_FILE_SIZE);
    return parsed;
}

bool layout_file_check(const char *path, char *error, size_t error_size)
{
    struct vm_description *unused =
        mmap(NULL, sizeof *unused, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (unused == MAP_FAILED)
        return fail(&(struct parser){.path = path, .error = error, .error_size = error_size},
                    "there is no memory to read it");
    bool is_sound = layout_file_read(path, unused, error, error_size);
    munmap(unused, sizeof *unused);
    return is_sound;
}

void layout_file_apply(const struct vm_description *given, struct vm_description *description)
{
    for (const struct layout_member *member = layout_members; member->name; member++)
        if (member_value(&given->layout, member) != LAYOUT_NOT_GIVEN)
            *member_in(&description->layout, member) = member_value(&given->layout, member);
    for (size_t i = 0; i < VM_MAX_STATES; i++)
        if (given->layout.states[i] != STATE_NOT_GIVEN)
            description->layout.states[i] = given->layout.states[i];
    for (const struct name_table *table = name_tables; table->prefix; table++)
        for (size_t at = table->offset; at < table->offset + table->size; at += table->stride)
            if (((const char *)given)[at])
                memcpy((char *)description + at, (const char *)given + at, table->stride);
    description->evidence |= VM_EVIDENCE_FILE;
}
