#include "cli/report/view.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef ARRAY(uint32_t) frame_path;

/* Readers of the format would parse a trailing number in a label as a second count. */
static bool ends_like_a_count(const char *label)
{
    const char *space = strrchr(label, ' ');
    return space && !space[1 + strspn(space + 1, "0123456789.")];
}

static char *collapsed_label(const char *label)
{
    char *safe = copy_text(label);
    for (char *separator = safe; (separator = strchr(separator, ';'));)
        *separator = ',';
    if (ends_like_a_count(safe))
        *strrchr(safe, ' ') = '_';
    return safe;
}

static void print_line(char *const *labels, const frame_path *path, uint64_t weight, FILE *out)
{
    for (size_t i = path->count; i-- > 0;) {
        fputs_unlocked(labels[path->items[i]], out);
        fputc_unlocked(i ? ';' : ' ', out);
    }
    fprintf(out, "%" PRIu64 "\n", weight);
}

static void print_row(const struct profile *profile, const frame_path *path, uint64_t weight, FILE *out)
{
    json_t *stack = json_array();
    for (size_t i = path->count; i-- > 0;)
        json_array_append_new(stack, json_string(profile->frames.items[path->items[i]].label));
    json_t *row = json_pack("{s:o, s:o}", "stack", stack, "samples", json_count(weight));
    json_dumpf(row, out, 0);
    json_decref(row);
}

void print_collapsed(const struct profile *profile, FILE *out, bool as_json)
{
    uint64_t *weights = allocate(profile->nodes.count, sizeof *weights);
    for (size_t i = 0; i < profile->stacks.count; i++)
        weights[profile->stacks.items[i].node] += profile->stacks.items[i].weight;
    char **labels = allocate(profile->frames.count, sizeof *labels);
    for (size_t i = 0; i < profile->frames.count; i++)
        labels[i] = collapsed_label(profile->frames.items[i].label);

    frame_path path = {0};
    fputs(as_json ? "[" : "", out);
    for (uint32_t leaf = 1; leaf < profile->nodes.count; leaf++) {
        if (!weights[leaf])
            continue;
        fputs(!as_json ? "" : path.count ? ",\n  " : "\n  ", out);
        path.count = 0;
        for (uint32_t node = leaf; node; node = profile->nodes.items[node].parent)
            *ARRAY_PUSH(path) = profile->nodes.items[node].frame;
        if (as_json)
            print_row(profile, &path, weights[leaf], out);
        else
            print_line(labels, &path, weights[leaf], out);
    }
    fputs(as_json ? "\n]\n" : "", out);

    for (size_t i = 0; i < profile->frames.count; i++)
        free(labels[i]);
    free(labels);
    free(path.items);
    free(weights);
}
