/* For JSON that is too big to build in memory: the writer prints the arrays' brackets and their numbers, and
 * leaves whatever holds text to jansson. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Prints `value` and releases it. */
static inline void json_stream_value(FILE *out, json_t *value)
{
    json_dumpf(value, out, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

/* Prints "{" and the members of `object`, and releases it. The caller adds members and the "}". */
static inline void json_stream_open_object(FILE *out, json_t *object)
{
    fputc('{', out);
    json_dumpf(object, out, JSON_COMPACT | JSON_EMBED);
    json_decref(object);
}

/* What goes before an array's item. */
static inline const char *json_comma(size_t index)
{
    return index ? "," : "";
}
