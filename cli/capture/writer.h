/* Writes a capture. For one thread at a time. */
#pragma once

#include "cli/capture/records.h"

struct capture_writer;

/* Writes the signature and `header` to `descriptor`, which stays the caller's and may be a pipe.
 * `start_time` is CLOCK_MONOTONIC at header->start_unix_nanoseconds. Errors show in the next flush. */
struct capture_writer *capture_writer_open(int descriptor, const struct capture_header *header,
                                           uint64_t start_time);

/* Writes any record of records.h, by its type: capture_write(writer, &(struct capture_zone){.name = "a"}).
 * For a definition it returns an id, good until the writer closes. Writing an equal definition again costs
 * a hash and usually adds nothing to the file, so callers need no table of their own. The writer's memory
 * is bounded: it forgets what is not written again, and readers merge what is then defined twice. */
#define capture_write(writer, ...)                                                                           \
    capture_write_record((writer), _Generic(*(__VA_ARGS__)CAPTURE_RECORDS(CAPTURE_TYPE_ROW)), (__VA_ARGS__))
#define CAPTURE_TYPE_ROW(KIND, name, table, tag, storage) , struct capture_##name : CAPTURE_##KIND
capture_id capture_write_record(struct capture_writer *writer, enum capture_kind kind, const void *record);

/* The stack that is `caller` (0 at the root) with one more frame. */
capture_id capture_write_stack(struct capture_writer *writer, capture_id caller, capture_id location);

/* Ends the frame, so that all so far is readable. Call it about once a second.
 * Returns 0, or the errno of the first write that failed; nothing is written after that one. */
int capture_writer_flush(struct capture_writer *writer);

/* The bytes written so far. */
uint64_t capture_writer_size(const struct capture_writer *writer);

/* Writes the end record, flushes, and frees the writer. Returns as a flush does. */
int capture_writer_close(struct capture_writer *writer, uint64_t end_time);
