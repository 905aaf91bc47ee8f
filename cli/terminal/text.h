/* UTF-8 text for people to read. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

/* A copy in which control characters and bytes that are not UTF-8 are escapes: "\n", "\x1b", "\xff". */
char *printable_text(const void *bytes, size_t size);

/* As format_text(), for a function that takes a format of its own; and the same, made printable. */
char *format_text_list(const char *format, va_list values) __attribute__((format(printf, 1, 0)));
char *format_printable_list(const char *format, va_list values) __attribute__((format(printf, 1, 0)));

/* A printable copy that a shell reads as one word: in quotes, unless it needs none. */
char *shell_word(const char *text);

/* The columns that printable text takes on a terminal. */
size_t text_width(const char *text);

/* Those that end in a newline. */
size_t count_lines(const char *text);

/* A copy of printable text that takes at most `width` columns, with "..." for what had to go. */
char *text_shortened(const char *text, size_t width);

/* Prints words from `column` on, breaks lines before `width`, and starts each new one at `indent`.
 * Ends with a newline. */
void print_wrapped(FILE *out, const char *text, size_t column, size_t indent, size_t width);
