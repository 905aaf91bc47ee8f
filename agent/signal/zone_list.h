/* The zones that a thread is in. Async-signal-safe. */
#pragma once

#include "agent/signal/sample_writer.h"
#include "agent/signal/zone_stack.h"

struct listed_zone {
    uint64_t start, order;
    vm_address name;
    uint32_t name_size;
    bool is_in_vm; /* the name is a Lua string's text, to be read with care */
};

/* Outermost first. Past the limit, the inner ones are left out. */
struct zone_list {
    uint32_t count;
    struct listed_zone zones[ZONE_MAX_DEPTH];
};

/* Lists the calling thread's zones. `stack` is its own, just walked by `reader`. */
void zone_list_gather(const struct stack *stack, struct reader *reader, struct zone_list *out);

/* Writes a RECORD_ZONES or a RECORD_ZONE_END. Returns false if the ring had no room. */
bool zone_list_write(const struct zone_list *list, struct sample_writer *writer, uint32_t type, uint64_t end);

/* Call it just before sample_writer_write. It writes the calling thread's zones, if there are any, and says
 * so in `facts`. Returns false if the ring had no room: the sample is then lost. */
bool zones_write_for_sample(struct sample_writer *writer, const struct stack *stack,
                            struct sample_facts *facts);
