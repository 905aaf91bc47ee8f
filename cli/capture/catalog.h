/* What captures hold, apart from their streams. Any number of files merge into one catalog. */
#pragma once

#include "base/allocate.h"
#include "cli/capture/records.h"
#include "cli/support/key_table.h"

struct catalog_table {
    void *items;
    size_t count, capacity;
};

/* One ARRAY for each kind of record: catalog->functions.items[id], catalog->aborts.items[i].
 * Item 0 of a definition's array is an empty one, so every id that a record holds can be looked up, and the
 * real ones start at 1. Events start at 0. Each thing is there once, and an id that a definition holds of
 * its own kind is less than its own. The arrays of streams stay empty. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `table` is a member's name */
#define CATALOG_ROW(KIND, name, table, tag, storage) ARRAY(struct capture_##name) table;
struct catalog {
    union {
        struct {
            CAPTURE_RECORDS(CATALOG_ROW)
        };
        struct catalog_table tables[CAPTURE_KIND_COUNT];
    };
    struct key_table identities[CAPTURE_KIND_COUNT];
    ARRAY(uint16_t) stack_depths, zone_depths; /* at most CAPTURE_MAX_STACK_DEPTH */
    bool skips_code; /* bytecode and traces' machine code, most of a large capture */
};

void catalog_init(struct catalog *catalog);
void catalog_deinit(struct catalog *catalog);

/* Copies a definition or an event, whose ids are the catalog's. Returns a definition's id. */
capture_id catalog_add(struct catalog *catalog, enum capture_kind kind, const void *record);

/* The placeholder for a definition that a damaged capture has lost: an "[unknown" frame, or else 0. */
capture_id catalog_missing(struct catalog *catalog, enum capture_kind kind);
