/* Writes gzip to a stream. */
#pragma once

#include <stdio.h>
#include <zlib.h>

struct gzip_stream {
    FILE *out;
    z_stream zlib;
};

void gzip_stream_init(struct gzip_stream *stream, FILE *out);
void gzip_stream_write(struct gzip_stream *stream, const void *bytes, size_t size);
/* Writes the rest and frees the state. `out` stays open, and holds any error. */
void gzip_stream_finish(struct gzip_stream *stream);
