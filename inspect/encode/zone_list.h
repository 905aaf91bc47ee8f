/* The zones that a thread is in. Async-signal-safe. All is read through the walker's reader, so the recorder
 * can list those of a blocked thread too. */
#pragma once

#include "contract/record_owner.h"
#include "contract/zones.h"
#include "inspect/encode/sample_writer.h"

struct listed_zone {
    uint64_t start;
    vm_address name;
    uint32_t name_size;
};

/* Outermost first. Past the limit, the inner ones are left out. */
struct zone_list {
    uint32_t count;
    struct listed_zone zones[ZONE_MAX_DEPTH];
};

/* Lists the zones of the thread that the writer's walker has just walked. */
void zone_list_gather(struct sample_writer *writer, const struct stack *stack, struct zone_roots roots,
                      struct zone_list *out);

/* Writes a RECORD_ZONES or a RECORD_ZONE_END. Returns false if the ring had no room. */
bool zone_list_write(const struct zone_list *list, struct sample_writer *writer, uint32_t type, uint64_t end);

/* Call it just before sample_writer_write. It writes the walked thread's zones, if there are any, and says
 * so in `facts`. Returns false if the ring had no room: the sample is then lost. */
bool zones_write_for_sample(struct sample_writer *writer, const struct stack *stack, struct zone_roots roots,
                            struct sample_facts *facts);
