/* Writes stacks to a ring, each after the definitions that it needs. Async-signal-safe, but not reentrant. */
#pragma once

#include "contract/record_sample.h"
#include "contract/record_types.h"
#include "contract/ring.h"
#include "inspect/encode/aborts.h"
#include "inspect/encode/jit_zone.h"
#include "inspect/encode/slot_table.h"
#include "inspect/encode/vm_watch.h"
#include "inspect/encode/warm_list.h"
#include "inspect/walk/walker.h"

struct module_slot {
    vm_address start, end, bias;
};

/* Neighbouring frames often share a chunk, whose name is then hashed once. */
struct checked_chunk {
    vm_address name;
    uint64_t hash;
    uint32_t round;
};

/* One for each ring. Start from zeroed memory. */
struct sample_writer {
    struct ring ring;
    struct walker *walker;
    uint32_t round;
    struct checked_chunk last_chunk;
    struct penalty_watch penalties;
    struct vm_watch vm;
    bool has_sent_first_directory;
    uint32_t sent_directories; /* how much of the target's log */
    struct jit_zone_search jit_zone;
    struct warm_list warm;
    uint32_t module_generation, module_count, last_module;
    struct module_slot modules[MODULE_SLOTS];
    struct slot prototypes[PROTOTYPE_SLOTS];
    uint32_t hashes_beside_code[PROTOTYPE_SLOTS]; /* of a prototype that was sent again; else 0 */
    struct slot traces[TRACE_SLOTS];
    struct sample_frame frames[STACK_MAX_FRAMES];
};

void sample_writer_init(struct sample_writer *writer, struct ring ring, struct walker *walker);

/* Forgets what was sent: after a fork, for a new recording, and when the thread gets another ring. */
void sample_writer_forget(struct sample_writer *writer);

/* Writes the stack that writer->walker has just walked. Returns false if the ring had no room;
 * the caller counts the loss. */
bool sample_writer_write(struct sample_writer *writer, const struct stack *stack,
                         const struct sample_facts *facts);

/* Call it before writing the definitions for one record. sample_writer_write calls it itself. */
void sample_writer_begin_round(struct sample_writer *writer);

/* The definitions. Each fills in frame->slot, and first sends the definition if the slot lacks it. */
enum definition_result {
    DEFINITION_READY,
    DEFINITION_RING_FULL,
    DEFINITION_FAILED /* the object cannot be read, or no slot is free */
};

/* Also turns `address` into frame->position. */
enum definition_result define_module(struct sample_writer *writer, vm_address address,
                                     struct sample_frame *frame);

/* The low bits of a prototype's slot.content are not part of the hash. */
enum {
    CONTENT_DEFINED = 1,
    CONTENT_SHORT_FORM = 2,
    CONTENT_DEFERRED = 4, /* the short form was sent only because the ring was crowded */
    CONTENT_FLAGS = 7
};

enum definition_result check_prototype(struct sample_writer *writer, const struct vm_build *build,
                                       vm_address prototype, vm_address closure, struct sample_frame *frame);

/* `closure` is one that runs the prototype, or 0. May turn frame->position into a line. Deep stacks repeat
 * prototypes, so the fast path, for one that this sample has already checked, is inline. */
static inline enum definition_result define_prototype(struct sample_writer *writer,
                                                      const struct vm_build *build, vm_address prototype,
                                                      vm_address closure, struct sample_frame *frame)
{
    uint16_t index = slot_table_home(PROTOTYPE_SLOTS, prototype);
    const struct slot *slot = &writer->prototypes[index];
    if (slot->address != prototype || slot->round != writer->round || slot->content & CONTENT_SHORT_FORM)
        return check_prototype(writer, build, prototype, closure, frame);
    frame->slot = index;
    return DEFINITION_READY;
}

enum definition_result define_trace(struct sample_writer *writer, const struct vm_build *build,
                                    vm_address global, vm_address address, struct sample_frame *frame);
