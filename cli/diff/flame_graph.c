#include "cli/diff/comparison.h"
#include "cli/export/flame_svg.h"
#include "cli/terminal/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum colour {
    COLOUR_GREW = 0xff6e5e,
    COLOUR_SHRANK = 0x5fa8ff,
    COLOUR_NOISE = 0xe2e2e2,
};

/* By node of the new profile, the weight of the same path in the old one. */
static uint64_t *weigh_old_paths(const struct comparison *comparison)
{
    const struct profile *before = comparison->before.profile;
    const struct profile *after = comparison->after.profile;
    struct key_table children = {0};
    for (uint32_t node = 1; node < before->nodes.count; node++)
        *key_table_at(&children,
                      key_of_pair(before->nodes.items[node].parent, before->nodes.items[node].frame)) = node;
    uint64_t *old_weights = weigh_nodes(before);
    uint32_t *old_nodes = allocate(after->nodes.count, sizeof *old_nodes);
    uint64_t *weights = allocate(after->nodes.count, sizeof *weights);
    weights[0] = old_weights[0];
    for (size_t i = 1; i < after->nodes.count; i++) {
        struct profile_node node = after->nodes.items[i];
        if (!node.parent || old_nodes[node.parent])
            old_nodes[i] = key_table_get(
                &children, key_of_pair(old_nodes[node.parent], comparison->after.partners[node.frame]));
        weights[i] = old_nodes[i] ? old_weights[old_nodes[i]] : 0;
    }
    key_table_deinit(&children);
    free(old_nodes);
    free(old_weights);
    return weights;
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
        struct change change = change_between(comparison, old_weights[i], new_weights[i]);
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
