/* Turns the payloads of one file's records into structs, with the catalog's ids and Unix times. */
#pragma once

#include "cli/capture/catalog.h"
#include "cli/capture/file.h"
#include "cli/capture/varint.h"

struct id_pair {
    capture_id in_file, in_catalog;
};

struct record_decoder {
    struct catalog *catalog;
    uint64_t start_time;
    uint32_t machine;                              /* as in struct capture_file */
    ARRAY(struct id_pair) ids[CAPTURE_KIND_COUNT]; /* ascending */
    /* Ids up to here are the same in the file and the catalog, as all are for one intact file. That saves
     * a cache miss. */
    capture_id same_ids[CAPTURE_KIND_COUNT];
    capture_id last_id_in_frame[CAPTURE_KIND_COUNT];
    capture_id missing_stack;
};

void record_decoder_deinit(struct record_decoder *decoder);
/* Forgets the ids that no stream can refer to. Nothing may be added afterwards. */
void record_decoder_keep_for_streams(struct record_decoder *decoder);
void record_decoder_begin_frame(struct record_decoder *decoder);

/* Adds a definition or an event to the catalog. Returns false if it is malformed. */
bool record_decoder_add(struct record_decoder *decoder, enum capture_kind kind, struct cursor payload);

/* Visits a stream's rows, and leaves the catalog as it is. */
void record_decoder_visit(const struct record_decoder *decoder, enum capture_kind kind, struct cursor payload,
                          capture_visitor *visit, void *context);
