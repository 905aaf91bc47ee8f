/* Reads one capture. Nothing in the file is trusted. */
#pragma once

#include "cli/capture/catalog.h"

struct capture_file {
    const char *path;
    uint32_t version;
    uint32_t machine; /* ELF's number for the processor that it was recorded on */
    uint64_t size;
    uint64_t loaded_size;             /* to the end of the last frame that was loaded */
    struct capture_header header;     /* its texts are the catalog's */
    uint64_t start_time, end_time;    /* the second is 0 unless it is complete */
    struct capture_counters counters; /* added up */
    bool has_header;
    bool is_complete;       /* it has its end record */
    uint32_t damaged_parts; /* stretches that had to be skipped */
    char *error;            /* why it is refused, for people; else NULL */
    struct capture_reading *reading;
};

/* Both return false and set `error` if the file is refused. Close it in either case.
 * The second reads a duplicate of `descriptor`, and uses `path` only in messages. */
bool capture_file_open(struct capture_file *file, const char *path);
bool capture_file_open_descriptor(struct capture_file *file, const char *path, int descriptor);
void capture_file_close(struct capture_file *file);

/* Adds the definitions and events to the catalog. If the file grows, call it again for the new ones.
 * Returns false and sets `error` if the file is refused. */
bool capture_file_load(struct capture_file *file, struct catalog *catalog);

/* Closes the descriptor and frees most of the memory, so that thousands of files can be open.
 * Visits still work. */
void capture_file_stop_loading(struct capture_file *file);

typedef void capture_visitor(void *context, const void *record);

/* Visits a stream's records in what has been loaded, with the catalog's ids. It starts at `*position`, which
 * is 0 for the file's start, and advances that. */
void capture_file_visit(struct capture_file *file, enum capture_kind kind, uint64_t *position,
                        capture_visitor *visit, void *context);
