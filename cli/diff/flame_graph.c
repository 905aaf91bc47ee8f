#include "cli/diff/comparison.h"
#include "cli/export/flame_svg.h"
#include "cli/profile/functions.h"
#include "cli/terminal/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum colour {
    COLOUR_GREW = 0xff6e5e,
    COLOUR_SHRANK = 0x5fa8ff,
    COLOUR_NOISE = 0xe2e2e2,
};

/* By node of the new profile, the weight of the same path in the old one. Functions that are compared as one
 * share their paths. */
static uint64_t *weigh_old_paths(const struct comparison *comparison)
{
    const struct profile *before = comparison->before.profile;
    const struct profile *after = comparison->after.profile;
    uint64_t *old_weights = weigh_nodes(before);
    uint32_t *old_paths = allocate(before->nodes.count, sizeof *old_paths);
    struct key_table children = {0};
    for (uint32_t i = 1; i < before->nodes.count; i++) {
        struct profile_node node = before->nodes.items[i];
        uint32_t *path = key_table_at(
            &children, key_of_pair(old_paths[node.parent], comparison->before.places.of_frame[node.frame]));
        if (*path)
            old_weights[*path] += old_weights[i];
        old_paths[i] = *path = *path ? *path : i;
    }
    uint32_t *old_nodes = allocate(after->nodes.count, sizeof *old_nodes);
    uint64_t *weights = allocate(after->nodes.count, sizeof *weights);
    weights[0] = old_weights[0];
    for (size_t i = 1; i < after->nodes.count; i++) {
        struct profile_node node = after->nodes.items[i];
        uint32_t partner = comparison->after.matched.partners[comparison->after.places.of_frame[node.frame]];
        if (!node.parent || old_nodes[node.parent])
            old_nodes[i] = key_table_get(&children, key_of_pair(old_nodes[node.parent], partner));
        weights[i] = old_nodes[i] ? old_weights[old_nodes[i]] : 0;
    }
    key_table_deinit(&children);
    free(old_nodes);
    free(old_paths);
    free(old_weights);
    return weights;
}

/* The runs' spread is kept by function, not by path. A path is given its part of its function's. */
static struct amount amount_of_path(const struct compared_side *side, uint32_t place, uint64_t weight)
{
    struct amount whole = place ? side->amounts[place][MEASURE_TOTAL] : side->whole;
    double mean = side->scale * (double)weight;
    return (struct amount){mean, whole.mean > 0 ? whole.squares * fmin(mean / whole.mean, 1) : 0};
}

/* The more a box changed against its own size, the stronger its colour. */
static uint32_t colour_of(struct change change)
{
    if (change.is_noise)
        return COLOUR_NOISE;
    double whiteness = 0.75 * fmin(change.before, change.after) / fmax(change.before, change.after);
    return paler_colour(change.after > change.before ? COLOUR_GREW : COLOUR_SHRANK, whiteness);
}

static char *describe(const struct comparison *comparison, struct change change)
{
    return format_text("%s to %s, %+.1f%% of the old total%s",
                       format_compared(comparison, change.before).text,
                       format_compared(comparison, change.after).text, change.percent,
                       change.is_noise ? ", within noise" : "");
}

static char *title_of(const struct comparison *comparison)
{
    char *raw = format_text("%s against %s", comparison->after.profile->files.items[0].path,
                            comparison->before.profile->files.items[0].path);
    char *title = printable_text(raw, strlen(raw));
    free(raw);
    return title;
}

void write_differential_flame_graph(const struct comparison *comparison, FILE *out)
{
    static const struct flame_legend_item legend[] = {
        {"grew", COLOUR_GREW}, {"shrank", COLOUR_SHRANK}, {"within noise", COLOUR_NOISE}};
    const struct profile *after = comparison->after.profile;
    uint64_t *new_weights = weigh_nodes(after);
    uint64_t *old_weights = weigh_old_paths(comparison);
    struct flame_box *boxes = allocate(after->nodes.count, sizeof *boxes);
    for (size_t i = 0; i < after->nodes.count; i++) {
        if ((double)new_weights[i] < (double)new_weights[0] * FLAME_LEAST_SHARE)
            continue;
        uint32_t place = comparison->after.places.of_frame[after->nodes.items[i].frame];
        struct change change = change_between(
            comparison,
            amount_of_path(&comparison->before, comparison->after.matched.partners[place], old_weights[i]),
            amount_of_path(&comparison->after, place, new_weights[i]));
        boxes[i] = (struct flame_box){after->nodes.items[i].parent, colour_of(change), new_weights[i],
                                      after->frames.items[after->nodes.items[i].frame].label,
                                      describe(comparison, change)};
    }
    char *title = title_of(comparison);
    char *subtitle = format_text("Widths are the new %s: %s", measure_name(after), boxes[0].detail);
    flame_svg_write(
        out, &(struct flame_graph){title, subtitle, boxes, after->nodes.count, legend, COUNT_OF(legend)});

    for (size_t i = 0; i < after->nodes.count; i++)
        free((char *)boxes[i].detail);
    free(subtitle);
    free(title);
    free(boxes);
    free(old_weights);
    free(new_weights);
}
