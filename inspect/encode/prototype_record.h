/* Writes a RECORD_PROTOTYPE. Async-signal-safe. */
#pragma once

#include "contract/record_prototype.h"
#include "inspect/encode/sample_writer.h"

struct prototype_request {
    vm_address prototype, closure;
    uint64_t chunk_hash;
    uint32_t content; /* with CONTENT_DEFINED */
    uint16_t slot;
    bool may_defer;
};

/* Also updates the slot's address and content. A burst of large prototypes could fill the ring faster than
 * the recorder wakes. So while it is crowded, a large one goes in the short form, and whole at a later
 * sample. */
enum definition_result send_prototype(struct sample_writer *writer, const struct vm_build *build,
                                      const struct prototype_request *request);

/* The same record in the caller's memory. Returns its size, or 0 if there is no prototype at that address. */
uint32_t encode_prototype(struct reader *reader, const struct vm_layout *layout, vm_address prototype,
                          struct record_prototype *out, uint32_t room);
