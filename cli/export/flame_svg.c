#include "cli/export/flame_svg.h"

#include "base/allocate.h"
#include "cli/terminal/text.h"
#include "cli/viewer/embedded.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* In pixels. cli/viewer/svg/flame_svg.js repeats those that it needs. */
enum {
    IMAGE_WIDTH = 1280,
    MARGIN = 12,
    GRAPH_WIDTH = IMAGE_WIDTH - 2 * MARGIN,
    HEADING_HEIGHT = 84,
    FOOTER_HEIGHT = 32,
    ROW_HEIGHT = 18,
    LABEL_PADDING = 4,
    TITLE_COLUMNS = 110,
};
#define CHARACTER_WIDTH 6.7

struct placed_box {
    const struct flame_box *box;
    uint64_t offset, next_child_offset;
    uint32_t depth;
};

uint32_t paler_colour(uint32_t colour, double whiteness)
{
    for (unsigned shift = 0; shift < 24; shift += 8)
        colour += (uint32_t)(whiteness * (0xff - (colour >> shift & 0xff))) << shift;
    return colour;
}

static void write_text(FILE *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (strchr("<>&\"", text[i]))
            fprintf(out, "&#%d;", text[i]);
        else
            fputc(text[i], out);
    }
}

static void write_whole_text(FILE *out, const char *text)
{
    write_text(out, text, strlen(text));
}

static void write_fitted_text(FILE *out, const char *text, size_t columns)
{
    if (text_width(text) <= columns) {
        write_whole_text(out, text);
        return;
    }
    size_t size = 0;
    for (size_t characters = 0; text[size]; size++)
        if ((text[size] & 0xc0) != 0x80 && ++characters == columns)
            break;
    write_text(out, text, size);
    fputs("…", out);
}

/* Puts each box after its parent, and the heaviest of siblings first. */
static int compare_boxes(const void *left, const void *right)
{
    const struct flame_box *a = ((const struct placed_box *)left)->box;
    const struct flame_box *b = ((const struct placed_box *)right)->box;
    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return strcmp(a->label, b->label);
}

static struct placed_box *place_boxes(const struct flame_graph *graph, size_t *count)
{
    struct placed_box *placed = allocate(graph->box_count, sizeof *placed);
    double least = (double)graph->boxes[0].weight * FLAME_LEAST_SHARE;
    *count = 0;
    for (size_t i = 0; i < graph->box_count; i++)
        if (graph->boxes[i].weight && (double)graph->boxes[i].weight >= least)
            placed[(*count)++].box = &graph->boxes[i];
    if (*count > 1)
        qsort(placed + 1, *count - 1, sizeof *placed, compare_boxes);

    size_t *place_of = allocate(graph->box_count, sizeof *place_of);
    for (size_t i = 1; i < *count; i++) {
        struct placed_box *parent = &placed[place_of[placed[i].box->parent]];
        place_of[placed[i].box - graph->boxes] = i;
        placed[i].depth = parent->depth + 1;
        placed[i].offset = placed[i].next_child_offset = parent->next_child_offset;
        parent->next_child_offset += placed[i].box->weight;
    }
    free(place_of);
    return placed;
}

static void write_heading(FILE *out, const struct flame_graph *graph, uint32_t height)
{
    fprintf(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\""
        " font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\" font-size=\"11\" fill=\"#1b2028\">\n"
        "<style>.box, .control { cursor: pointer } .box:hover rect { stroke: #1b2028 }"
        " .control { fill: #2358d8 } .faded { opacity: 0.3 }</style>\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
        "<text x=\"%d\" y=\"26\" font-size=\"15\" font-weight=\"bold\">",
        IMAGE_WIDTH, height, IMAGE_WIDTH, height, MARGIN);
    write_fitted_text(out, graph->title, TITLE_COLUMNS);
    fprintf(out, "</text>\n<text x=\"%d\" y=\"45\" fill=\"#626b78\">", MARGIN);
    write_whole_text(out, graph->subtitle);
    fputs("</text>\n", out);

    double x = MARGIN;
    for (size_t i = 0; i < graph->legend_count; i++) {
        fprintf(out,
                "<rect x=\"%.1f\" y=\"57\" width=\"11\" height=\"11\" rx=\"2\" fill=\"#%06" PRIx32 "\"/>", x,
                graph->legend[i].colour);
        fprintf(out, "<text x=\"%.1f\" y=\"66\">", x + 15);
        write_whole_text(out, graph->legend[i].name);
        fputs("</text>\n", out);
        x += 30 + (double)text_width(graph->legend[i].name) * CHARACTER_WIDTH;
    }
}

static void write_box(FILE *out, const struct placed_box *placed, double scale, uint32_t y)
{
    const struct flame_box *box = placed->box;
    double x = MARGIN + (double)placed->offset * scale, width = (double)box->weight * scale;
    fprintf(out, "<g class=\"box\" data-offset=\"%" PRIu64 "\" data-weight=\"%" PRIu64 "\"><title>",
            placed->offset, box->weight);
    write_whole_text(out, box->label);
    fputc('\n', out);
    write_whole_text(out, box->detail);
    fprintf(out,
            "</title><rect x=\"%.2f\" y=\"%" PRIu32 "\" width=\"%.2f\" height=\"%d\" fill=\"#%06" PRIx32
            "\"/>"
            "<text x=\"%.2f\" y=\"%" PRIu32 "\">",
            x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1, box->colour, x + LABEL_PADDING, y + 12);
    double columns = (width - 2 * LABEL_PADDING) / CHARACTER_WIDTH;
    if (columns >= 3)
        write_fitted_text(out, box->label, (size_t)columns);
    fputs("</text></g>\n", out);
}

void flame_svg_write(FILE *out, const struct flame_graph *graph)
{
    size_t count = 0;
    struct placed_box *placed = place_boxes(graph, &count);
    uint32_t deepest = 0;
    for (size_t i = 0; i < count; i++)
        deepest = placed[i].depth > deepest ? placed[i].depth : deepest;
    uint32_t root_y = HEADING_HEIGHT + deepest * ROW_HEIGHT, height = root_y + ROW_HEIGHT + FOOTER_HEIGHT;

    write_heading(out, graph, height);
    for (size_t i = 0; i < count; i++)
        write_box(out, &placed[i], GRAPH_WIDTH / (double)graph->boxes[0].weight,
                  root_y - placed[i].depth * ROW_HEIGHT);
    fprintf(out,
            "<text id=\"search\" class=\"control\" x=\"%d\" y=\"26\" text-anchor=\"end\"/>\n"
            "<text id=\"reset\" class=\"control\" x=\"%d\" y=\"45\" text-anchor=\"end\"/>\n"
            "<text id=\"status\" x=\"%d\" y=\"%" PRIu32 "\">%s</text>\n"
            "<script><![CDATA[\n%s]]></script>\n</svg>\n",
            IMAGE_WIDTH - MARGIN, IMAGE_WIDTH - MARGIN, MARGIN, height - MARGIN, count ? "" : "No samples",
            embedded_svg_script);
    free(placed);
}
