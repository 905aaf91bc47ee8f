#include "cli/support/perl_syntax.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/allocate.h"

#define NO_ATOM SIZE_MAX

struct translation {
    const char *next;
    ARRAY(char) text;
    ARRAY(size_t) open_groups; /* where each starts in the text */
    size_t atom;               /* the start of what a repetition would apply to */
    bool is_repeated;
    const char *problem;
};

static void put(struct translation *out, const char *text)
{
    while (*text)
        *ARRAY_PUSH(out->text) = *text++;
}

static void put_literal(struct translation *out, char byte)
{
    if (ispunct((unsigned char)byte))
        put(out, "\\");
    *ARRAY_PUSH(out->text) = byte;
}

/* One member, or one end of a range. A backslash is a plain character here. */
static void take_member(struct translation *out)
{
    const char *at = out->next;
    const char *class_end = at[0] == '[' && at[1] == ':' ? strstr(at, ":]") : NULL;
    if (class_end) {
        while (out->next < class_end + 2)
            *ARRAY_PUSH(out->text) = *out->next++;
    } else if (at[0] == '[' && (at[1] == '.' || at[1] == '=') && at[2] && at[3] == at[1] && at[4] == ']') {
        put_literal(out, at[2]);
        out->next += strlen("[.x.]");
    } else {
        put_literal(out, *out->next++);
    }
}

static void take_brackets(struct translation *out)
{
    bool is_negated = *out->next == '^';
    put(out, is_negated ? "[^" : "[");
    out->next += is_negated;
    for (bool is_first = true; *out->next && (is_first || *out->next != ']'); is_first = false) {
        take_member(out);
        if (*out->next == '-' && out->next[1] && out->next[1] != ']') {
            *ARRAY_PUSH(out->text) = *out->next++;
            take_member(out);
        }
    }
    if (*out->next)
        *ARRAY_PUSH(out->text) = *out->next++;
    else
        out->problem = "a [ has no ]";
}

static void take_escape(struct translation *out)
{
    static const char anchors[] = "bB<>`'";
    static const char *const in_perl[] = {"\\b", "\\B", "\\b(?=\\w)", "\\b(?!\\w)", "^", "$"};
    char byte = *out->next;
    if (!byte) {
        out->problem = "it ends with a \\";
        return;
    }
    out->next++;
    if (strchr(anchors, byte)) {
        put(out, in_perl[strchr(anchors, byte) - anchors]);
        out->atom = NO_ATOM;
    } else if (strchr("wWsS", byte)) {
        put(out, (char[]){'\\', byte, '\0'});
    } else if (byte >= '1' && byte <= '9') {
        put(out, (char[]){'\\', 'g', '{', byte, '}', '\0'});
    } else {
        put_literal(out, byte);
    }
}

/* In Perl, `a*+` and `a*?` are not repetitions of `a*`. */
static void group_atom(struct translation *out)
{
    static const char opening[] = {'(', '?', ':'};
    size_t size = out->text.count - out->atom;
    put(out, "....");
    char *atom = out->text.items + out->atom;
    memmove(atom + sizeof opening, atom, size);
    memcpy(atom, opening, sizeof opening);
    atom[sizeof opening + size] = ')';
}

static void take_repetition(struct translation *out)
{
    const char *start = out->next, *end = start;
    if (*start == '{') {
        end += 1 + strspn(end + 1, "0123456789");
        if (*end == ',')
            end += 1 + strspn(end + 1, "0123456789");
        if (*end != '}' || end == start + 1)
            out->problem = "a { starts no count such as {2,5}";
    }
    if (out->atom == NO_ATOM)
        out->problem = "a *, +, ? or { has nothing to repeat";
    if (out->problem)
        return;
    if (out->is_repeated)
        group_atom(out);
    out->is_repeated = true;
    *ARRAY_PUSH(out->text) = *out->next++;
    if (*start == '{' && *out->next == ',')
        put(out, "0");
    while (out->next <= end)
        *ARRAY_PUSH(out->text) = *out->next++;
}

static void take_atom(struct translation *out)
{
    char byte = *out->next++;
    out->atom = strchr("(|^$", byte) ? NO_ATOM : out->text.count;
    out->is_repeated = false;
    if (byte == '(')
        *ARRAY_PUSH(out->open_groups) = out->text.count;
    bool closes_group = byte == ')' && out->open_groups.count;
    if (closes_group)
        out->atom = out->open_groups.items[--out->open_groups.count];
    if (byte == '[')
        take_brackets(out);
    else if (byte == '\\')
        take_escape(out);
    else if (closes_group || strchr("(|^$.", byte))
        *ARRAY_PUSH(out->text) = byte;
    else
        put_literal(out, byte);
}

char *perl_syntax_of(const char *pattern, const char **problem)
{
    struct translation out = {.next = pattern, .atom = NO_ATOM};
    while (*out.next && !out.problem)
        (strchr("*+?{", *out.next) ? take_repetition : take_atom)(&out);
    *ARRAY_PUSH(out.text) = '\0';
    free(out.open_groups.items);
    *problem = out.problem;
    if (!out.problem)
        return out.text.items;
    free(out.text.items);
    return NULL;
}
