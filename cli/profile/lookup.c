#include "cli/profile/lookup.h"

#include "cli/terminal/message.h"
#include "symbolize/lua/module_path.h"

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

/* With no number of a version, as in `M.check#2`. */
static const char *plain_name(const struct profile *profile, const struct profile_frame *frame)
{
    return frame->kind == CAPTURE_FUNCTION_LUA ? profile->catalog.functions.items[frame->function].name
                                               : frame->name;
}

/* `resty.redis.get` for the `_M.get` of that module. No name unless it is a member of such a table. */
static struct name name_in_module(const struct profile *profile, const struct profile_frame *frame)
{
    const char *name = plain_name(profile, frame);
    const char *member = name + (*name == '_');
    if (frame->kind != CAPTURE_FUNCTION_LUA || *frame->file == '[' || member[0] != 'M' || !member[1] ||
        !strchr(".:", member[1]))
        return name_of(NULL);
    struct name module = module_of_path(frame->file), rest = name_of(member + 2);
    struct name whole = name_of_member(&module, &rest);
    if (member[1] == ':')
        name_mark_method(&whole);
    return whole;
}

char *name_without_place(const struct profile *profile, const char *label)
{
    const struct profile_frame *frame = profile->frames.items, *end = frame + profile->frames.count;
    while (frame < end && strcmp(frame->label, label) != 0)
        frame++;
    if (frame == end || *label == '<')
        return copy_text(label);
    bool is_shared = !strncmp(label, "_M", 2);
    for (const struct profile_frame *other = profile->frames.items; other < end && !is_shared; other++)
        is_shared = !strcmp(other->name, frame->name) && strcmp(other->file, frame->file) != 0;
    struct name whole = name_in_module(profile, frame);
    if (!is_shared || *whole.text)
        return copy_text(is_shared ? whole.text : frame->name);
    const char *slash = strrchr(frame->file, '/');
    return format_text("%s (%s:%u)", frame->name, slash ? slash + 1 : frame->file, frame->line);
}

static enum fit fit_of(const struct profile *profile, size_t index, const struct query *query)
{
    const struct profile_frame *frame = &profile->frames.items[index];
    const char *name = query->name;
    struct name whole = name_in_module(profile, frame);
    if (strcmp(frame->name, name) == 0 || strcmp(plain_name(profile, frame), name) == 0 ||
        strcmp(whole.text, name) == 0)
        return FIT_NAME;
    if (strcmp(frame->label, name) == 0)
        return FIT_LABEL;
    if (ends_with(frame->name, name, ".:") || ends_with(plain_name(profile, frame), name, ".:") ||
        ends_with(whole.text, name, ".") || strcmp(frame->name, query->as_marker) == 0)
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
