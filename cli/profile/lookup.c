#include "cli/profile/lookup.h"

#include "cli/message.h"

#include <stdlib.h>
#include <string.h>

enum fit {
    FIT_NONE,
    FIT_PART,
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

static enum fit fit_of(const struct profile_frame *frame, const char *name, const char *as_place)
{
    if (strcmp(frame->name, name) == 0)
        return FIT_NAME;
    if (strcmp(frame->label, name) == 0)
        return FIT_LABEL;
    if (ends_with(frame->name, name, ".:"))
        return FIT_LAST_PART;
    if (ends_with(frame->label, as_place, "(/"))
        return FIT_PLACE;
    return strcasestr(frame->label, name) ? FIT_PART : FIT_NONE;
}

bool *find_frames(const struct profile *profile, const struct function_weights *weights, const char *name)
{
    char *as_place = format_text("%s)", name);
    enum fit best = FIT_NONE;
    for (size_t frame = 1; frame < profile->frames.count; frame++) {
        enum fit fit =
            weights[frame].total ? fit_of(&profile->frames.items[frame], name, as_place) : FIT_NONE;
        best = fit > best ? fit : best;
    }
    bool *found = best == FIT_NONE ? NULL : allocate(profile->frames.count, sizeof *found);
    for (size_t frame = 1; found && frame < profile->frames.count; frame++)
        found[frame] = weights[frame].total && fit_of(&profile->frames.items[frame], name, as_place) == best;
    if (!found)
        print_error("no sampled function is called '%s': 'ljprof report --functions' lists them", name);
    free(as_place);
    return found;
}
