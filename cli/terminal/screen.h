/* Where a command's text goes: straight to a pipe or file, or fitted, coloured and paged on a terminal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_RED,
    STYLE_GREEN,
    STYLE_YELLOW,
    STYLE_BLUE,
    STYLE_MAGENTA,
    STYLE_CYAN,
};

struct screen {
    FILE *out;
    size_t width, height; /* 0 where there is no limit */
    bool has_colour;
    char *held; /* a terminal's text, until its length is known */
    size_t held_size;
};

/* For standard output. The screen must not move until it is closed, which shows what it holds. */
void screen_open(struct screen *screen);
void screen_close(struct screen *screen);

/* Sets the size and colour to those of standard output, as they are now. */
void screen_measure(struct screen *screen);

void screen_print(const struct screen *screen, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A paragraph, wrapped. Lines after the first start at `indent`. */
void screen_paragraph(const struct screen *screen, enum style style, size_t indent, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* The same for a line that has come to `column`, where the next lines start too. */
void screen_continue(const struct screen *screen, enum style style, size_t column, const char *text);
