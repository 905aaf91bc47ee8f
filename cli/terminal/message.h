/* Lines for people, on standard error. Each starts with "ljprof: ", and has no control characters. */
#pragma once

#include <stdarg.h>

/* Name the thing, the cause and the next step. */
void print_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void print_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
void print_message(const char *format, ...) __attribute__((format(printf, 1, 2)));
void print_message_list(const char *prefix, const char *format, va_list values)
    __attribute__((format(printf, 2, 0)));
