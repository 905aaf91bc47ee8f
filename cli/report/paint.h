/* The kinds of code that pictures tell apart by colour. */
#pragma once

#include "cli/profile/profile.h"

/* cli/viewer/page/paint.js lists them in the same order. */
enum paint {
    PAINT_COMPILED,
    PAINT_INTERPRETED,
    PAINT_BUILTIN,
    PAINT_C,
    PAINT_GC,
    PAINT_COMPILER,
    PAINT_EXIT,
    PAINT_HOST,
    PAINT_WAITING,
    PAINT_SUSPENDED,
    PAINT_LABEL,
    PAINT_COUNT
};

struct paint_style {
    const char *name;
    uint32_t colour;
    const char *firefox_colour;
};

extern const struct paint_style paint_styles[PAINT_COUNT];

enum paint paint_of_sample(const struct capture_sample *sample);

/* How each node's own frame ran, for a profile that keeps lines. The caller frees it. */
uint8_t *paint_nodes(const struct profile *profile);
