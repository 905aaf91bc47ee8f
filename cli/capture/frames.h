/* Finds the intact zstd frames in a file that may be truncated, damaged, or still growing. */
#pragma once

#include "cli/capture/varint.h"

#include <zstd.h>

struct frame_source {
    int descriptor;
    const uint8_t *bytes;
    size_t size;
    ZSTD_DCtx *decompressor;
    struct byte_buffer content;
    uint64_t work; /* the bytes that it was made to scan and decompress */
};

/* Both return 0 or an errno. The first takes ownership of `descriptor`, and copies the content of a pipe. */
int frame_source_init(struct frame_source *source, int descriptor);
int frame_source_follow_growth(struct frame_source *source);
/* Frees the memory of a pass over the frames. The next pass allocates it again. */
void frame_source_rest(struct frame_source *source);
/* Closes the descriptor. What it had by then can still be read. */
void frame_source_stop_following(struct frame_source *source);
void frame_source_deinit(struct frame_source *source);

struct found_frame {
    struct cursor content; /* until the next call */
    bool after_damage;
    bool after_signature; /* the skipped bytes end with a capture's signature */
};

/* Finds the first intact frame from `*position` on, and moves that past it. Returns false if there is none,
 * or once `work` exceeds `work_limit`. */
bool frame_source_next(struct frame_source *source, uint64_t *position, uint64_t work_limit,
                       struct found_frame *found);
