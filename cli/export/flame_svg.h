/* Draws any tree as an SVG flame graph, root at the bottom. In a browser, a click zooms and "/" searches. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Texts are printable UTF-8, and colours are 0xRRGGBB, light enough to carry dark text. */
struct flame_box {
    uint32_t parent;
    uint32_t colour;
    uint64_t weight;    /* with its children's */
    const char *label;  /* on the box */
    const char *detail; /* follows the label under the pointer */
};

struct flame_legend_item {
    const char *name;
    uint32_t colour;
};

struct flame_graph {
    const char *title, *subtitle;
    const struct flame_box *boxes; /* box 0 is the root, and a parent comes before its children */
    size_t box_count;
    const struct flame_legend_item *legend;
    size_t legend_count;
};

/* A box with less than this part of the root's weight is left out, and its texts are not read. */
#define FLAME_LEAST_SHARE 1e-4

void flame_svg_write(FILE *out, const struct flame_graph *graph);

/* `whiteness` is from 0 to 1. */
uint32_t paler_colour(uint32_t colour, double whiteness);
