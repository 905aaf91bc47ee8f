#include "cli/profile/lookup.h"

#include "cli/terminal/message.h"

#include <stdlib.h>
#include <string.h>

enum fit {
    FIT_NONE,
    FIT_PART,
    FIT_LINE,
    FIT_PLACE,
    FIT_LAST_PART,
    FIT_NAME,
    FIT_LABEL
};

/* Whether `text` ends with `ending`, and one of `separators` comes before that. */
static bool ends_with(const char *text, const char *ending, const char *separators)
{
    size_t length = strlen(text);
    size_t tail = strlen(ending);
    return tail < length && strcmp(text + length - tail, ending) == 0 &&
           strchr(separators, text[length - tail - 1]);
}

/* What the user typed, in each of the ways that it can be read. */
struct query {
    const char *name;
    char *as_place, *as_marker;
    char *file; /* and `line`: NULL unless it has the form FILE:LINE */
    unsigned long line;
};

static struct query query_of(const char *name)
{
    struct query query = {
        .name = name, .as_place = format_text("%s)", name), .as_marker = format_text("[%s]", name)};
    const char *colon = strrchr(name, ':');
    if (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]) {
        query.file = format_text("%.*s", (int)(colon - name), name);
        query.line = strtoul(colon + 1, NULL, 10);
    }
    return query;
}

static bool holds_line(const struct profile *profile, const struct profile_frame *frame,
                       const struct query *query)
{
    return query->file && frame->kind == CAPTURE_FUNCTION_LUA && frame->line <= query->line &&
           query->line <= profile->catalog.functions.items[frame->function].last_line &&
           (strcmp(frame->file, query->file) == 0 || ends_with(frame->file, query->file, "/"));
}

static bool is_innermost_at_line(const struct profile *profile, const struct profile_frame *frame,
                                 const struct query *query)
{
    if (!holds_line(profile, frame, query))
        return false;
    for (size_t i = 1; i < profile->frames.count; i++) {
        const struct profile_frame *other = &profile->frames.items[i];
        if (other->line > frame->line && holds_line(profile, other, query) &&
            strcmp(other->file, frame->file) == 0)
            return false;
    }
    return true;
}

static enum fit fit_of(const struct profile *profile, size_t index, const struct query *query)
{
    const struct profile_frame *frame = &profile->frames.items[index];
    const char *name = query->name;
    if (strcmp(frame->name, name) == 0)
        return FIT_NAME;
    if (strcmp(frame->label, name) == 0)
        return FIT_LABEL;
    if (ends_with(frame->name, name, ".:") || strcmp(frame->name, query->as_marker) == 0)
        return FIT_LAST_PART;
    if (ends_with(frame->label, query->as_place, "(/"))
        return FIT_PLACE;
    if (is_innermost_at_line(profile, frame, query))
        return FIT_LINE;
    return strcasestr(frame->label, name) ? FIT_PART : FIT_NONE;
}

bool *find_frames(const struct profile *profile, const struct function_weights *weights, const char *name)
{
    struct query query = query_of(name);
    enum fit best = FIT_NONE;
    for (size_t frame = 1; frame < profile->frames.count; frame++) {
        enum fit fit = weights[frame].total ? fit_of(profile, frame, &query) : FIT_NONE;
        best = fit > best ? fit : best;
    }
    bool *found = best == FIT_NONE ? NULL : allocate(profile->frames.count, sizeof *found);
    for (size_t frame = 1; found && frame < profile->frames.count; frame++)
        found[frame] = weights[frame].total && fit_of(profile, frame, &query) == best;
    if (!found)
        print_error("no sampled function is called '%s': 'ljprof report --functions' lists them", name);
    free(query.as_place);
    free(query.as_marker);
    free(query.file);
    return found;
}
