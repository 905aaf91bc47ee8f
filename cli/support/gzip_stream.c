#include "cli/support/gzip_stream.h"

#include "base/allocate.h"

#include <limits.h>

enum {
    /* Level 6 takes several times as long on columns of small numbers, and saves little. */
    LEVEL = 3,
    WINDOW_BITS_WITH_GZIP_HEADER = MAX_WBITS + 16,
    MEMORY_LEVEL = 8,
};

/* With this, zlib cannot fail to start. */
static void *allocate_for_zlib(void *context, unsigned count, unsigned size)
{
    (void)context;
    return allocate(count, size);
}

void gzip_stream_init(struct gzip_stream *stream, FILE *out)
{
    *stream = (struct gzip_stream){.out = out, .zlib.zalloc = allocate_for_zlib};
    deflateInit2(&stream->zlib, LEVEL, Z_DEFLATED, WINDOW_BITS_WITH_GZIP_HEADER, MEMORY_LEVEL,
                 Z_DEFAULT_STRATEGY);
}

static void compress_input(struct gzip_stream *stream, int flush)
{
    unsigned char output[16 * 1024];
    do {
        stream->zlib.next_out = output;
        stream->zlib.avail_out = sizeof output;
        deflate(&stream->zlib, flush);
        fwrite(output, 1, sizeof output - stream->zlib.avail_out, stream->out);
    } while (!stream->zlib.avail_out);
}

void gzip_stream_write(struct gzip_stream *stream, const void *bytes, size_t size)
{
    stream->zlib.next_in = (unsigned char *)bytes;
    while (size) {
        stream->zlib.avail_in = size < UINT_MAX ? (unsigned)size : UINT_MAX;
        size -= stream->zlib.avail_in;
        compress_input(stream, Z_NO_FLUSH);
    }
}

void gzip_stream_finish(struct gzip_stream *stream)
{
    compress_input(stream, Z_FINISH);
    deflateEnd(&stream->zlib);
}
