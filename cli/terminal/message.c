#include "cli/terminal/message.h"

#include "cli/terminal/progress.h"
#include "cli/terminal/text.h"

#include <stdio.h>
#include <stdlib.h>

void print_message_list(const char *prefix, const char *format, va_list values)
{
    char *text = format_printable_list(format, values);
    progress_end();
    fprintf(stderr, "ljprof: %s%s\n", prefix, text);
    free(text);
}

void print_error(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    print_message_list("", format, values);
    va_end(values);
}

void print_warning(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    print_message_list("warning: ", format, values);
    va_end(values);
}

void print_message(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    print_message_list("", format, values);
    va_end(values);
}
