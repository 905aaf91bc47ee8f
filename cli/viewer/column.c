#include "cli/viewer/column.h"

#include "cli/support/gzip_stream.h"

#include <stdlib.h>

static char *base64_text(const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *text = allocate((size + 2) / 3 * 4 + 1, 1), *next = text;
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < size ? bytes[at + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            *next++ = (char)(at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
    return text;
}

json_t *column_finish(struct column *column)
{
    char *packed = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&packed, &size);
    struct gzip_stream stream;
    gzip_stream_init(&stream, memory);
    gzip_stream_write(&stream, column->bytes.data, column->bytes.size);
    gzip_stream_finish(&stream);
    fclose(memory);

    char *text = base64_text((const uint8_t *)packed, size);
    json_t *json = json_pack("{sI sb ss}", "count", (json_int_t)column->count, "differences",
                             column->differences, "data", text);
    free(text);
    free(packed);
    free(column->bytes.data);
    return json;
}
