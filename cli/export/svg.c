/* A profile as an SVG flame graph, coloured by what ran. */
#include "cli/export/flame_svg.h"
#include "cli/export/formats.h"
#include "cli/profile/functions.h"
#include "cli/report/amounts.h"
#include "cli/report/paint.h"
#include "cli/report/titles.h"

#include <stdlib.h>

/* A box is the nodes that differ only in their lines, and in whether they were compiled. */
struct box_tally {
    uint32_t parent, frame;
    uint64_t weight, compiled, in_callees;
    uint8_t paint; /* of the part that is not compiled */
};

typedef ARRAY(struct box_tally) tally_list;

static tally_list tally_boxes(const struct profile *profile)
{
    uint64_t *totals = weigh_nodes(profile);
    uint8_t *paints = paint_nodes(profile);
    uint32_t *box_of = allocate(profile->nodes.count, sizeof *box_of);
    struct key_table index = {0};
    tally_list tallies = {0};
    for (size_t i = 0; i < profile->nodes.count; i++) {
        uint32_t parent = box_of[profile->nodes.items[i].parent], frame = profile->nodes.items[i].frame;
        struct box_tally *tally = KEYED_ITEM(&index, tallies, key_of_pair(parent, frame));
        box_of[i] = (uint32_t)(tally - tallies.items);
        tally->parent = parent;
        tally->frame = frame;
        tally->weight += totals[i];
        tallies.items[parent].in_callees += i ? totals[i] : 0;
        if (paints[i] == PAINT_COMPILED)
            tally->compiled += totals[i];
        else
            tally->paint = paints[i];
    }
    key_table_deinit(&index);
    free(box_of);
    free(paints);
    free(totals);
    return tallies;
}

/* The more of a box's weight is its callees', the paler it is. */
static uint32_t box_colour(enum paint paint, const struct box_tally *tally)
{
    return paler_colour(paint_styles[paint].colour, 0.55 * (double)tally->in_callees / (double)tally->weight);
}

static char *weight_text(const struct profile *profile, uint64_t weight)
{
    return format_text("%s, %s %s%s", format_amount(profile, weight).text, format_count(weight).text,
                       weight_unit(profile), plural(weight));
}

static char *box_detail(const struct profile *profile, const struct box_tally *tally)
{
    char *weight = weight_text(profile, tally->weight), compiled[32] = "";
    if (tally->compiled)
        snprintf(compiled, sizeof compiled, ", %.0f%% compiled", percent_of(tally->compiled, tally->weight));
    char *detail =
        format_text("%s, %s%s", format_percent(tally->weight, profile->totals.weight).text, weight, compiled);
    free(weight);
    return detail;
}

static char *subtitle_of(const struct profile *profile)
{
    char *weight = weight_text(profile, profile->totals.weight);
    const char *filters = profile->selection.words;
    char *subtitle = format_text("Width is %s: %s%s%s", measure_name(profile), weight,
                                 filters ? ". Filtered by " : "", filters ? filters : "");
    free(weight);
    return subtitle;
}

int export_svg(FILE *out, struct profile *profile)
{
    tally_list tallies = tally_boxes(profile);
    struct flame_box *boxes = allocate(tallies.count, sizeof *boxes);
    bool used[PAINT_COUNT] = {false};
    for (size_t i = 0; i < tallies.count; i++) {
        const struct box_tally *tally = &tallies.items[i];
        if (!tally->weight || (double)tally->weight < (double)profile->totals.weight * FLAME_LEAST_SHARE)
            continue;
        enum paint paint = tally->compiled * 2 >= tally->weight ? PAINT_COMPILED : tally->paint;
        used[paint] = true;
        boxes[i] = (struct flame_box){tally->parent, box_colour(paint, tally), tally->weight,
                                      profile->frames.items[tally->frame].label, box_detail(profile, tally)};
    }

    struct flame_legend_item legend[PAINT_COUNT];
    size_t legend_count = 0;
    for (size_t paint = 0; paint < PAINT_LABEL; paint++)
        if (used[paint])
            legend[legend_count++] =
                (struct flame_legend_item){paint_styles[paint].name, paint_styles[paint].colour};
    char *title = profile_title(profile), *subtitle = subtitle_of(profile);
    flame_svg_write(out, &(struct flame_graph){title, subtitle, boxes, tallies.count, legend, legend_count});

    for (size_t i = 0; i < tallies.count; i++)
        free((char *)boxes[i].detail);
    free(boxes);
    free(tallies.items);
    free(title);
    free(subtitle);
    return EXIT_DONE;
}
