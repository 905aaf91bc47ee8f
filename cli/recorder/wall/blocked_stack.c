#include "cli/recorder/wall/blocked_stack.h"

#include <stdlib.h>

#include "inspect/encode/zone_list.h"

enum {
    RING_CAPACITY = 512 * 1024
};

struct outside_walker {
    struct decoder_stream *stream;
    struct remote_view remote;
    struct walker walker;
    struct stack stack;
    struct sample_writer writer;
};

/* A sample takes the same way as an agent's, through a ring. It is empty between samples, so one will do. */
static struct ring_cursors cursors;
static _Alignas(8) uint8_t ring_bytes[RING_CAPACITY];
static _Alignas(8) uint8_t payload[RING_CAPACITY];
static const struct ring ring = {&cursors, ring_bytes, RING_CAPACITY};

struct outside_walker *outside_walker_create(struct decoder *decoder, pid_t pid, vm_address agent_view)
{
    struct outside_walker *outside = allocate(1, sizeof *outside);
    outside->stream = decoder_stream_open(decoder, pid);
    remote_view_init(&outside->remote, pid, agent_view);
    walker_init(&outside->walker, &outside->remote.process.remote.target);
    outside->walker.reader = outside->remote.process.memory.reader;
    sample_writer_init(&outside->writer, ring, &outside->walker);
    return outside;
}

void outside_walker_destroy(struct outside_walker *outside)
{
    decoder_stream_close(outside->stream);
    remote_view_deinit(&outside->remote);
    free(outside);
}

static void hold_stack(struct outside_walker *outside, struct zone_roots zones)
{
    cursors.written = cursors.consumed = 0;
    struct sample_facts facts = {0};
    zones_write_for_sample(&outside->writer, &outside->stack, zones, &facts);
    sample_writer_write(&outside->writer, &outside->stack, &facts);
}

bool outside_walker_walk(struct outside_walker *outside, vm_address pc, vm_address sp, enum stack_mode mode,
                         struct zone_roots zones)
{
    if (!remote_view_update(&outside->remote))
        return false;
    struct registers registers = {0};
    register_set(&registers, REGISTER_PC, pc);
    register_set(&registers, REGISTER_SP, sp);
    walker_walk(&outside->walker, &registers, mode, &outside->stack);
    hold_stack(outside, zones);
    return true;
}

void outside_walker_deny(struct outside_walker *outside)
{
    memset(&outside->stack, 0, offsetof(struct stack, frames));
    outside->stack.state = VM_STATE_HOST;
    outside->stack.frames[outside->stack.count++] =
        (struct frame){.kind = FRAME_UNKNOWN, .position = UNKNOWN_ACCESS_DENIED};
    hold_stack(outside, (struct zone_roots){0});
}

void outside_walker_discard(struct outside_walker *outside)
{
    struct record_header header;
    while (ring_read(&ring, &header, payload) == RING_RECORD)
        if (header.type != RECORD_SAMPLE && header.type != RECORD_ZONES)
            sample_writer_forget(&outside->writer);
}

bool outside_walker_keep(struct outside_walker *outside, uint32_t process, uint32_t thread,
                         const struct sample_facts *facts, struct decoded_sample *out)
{
    struct record_header header = {0};
    enum decode_result result = DECODE_DAMAGED;
    while (ring_read(&ring, &header, payload) == RING_RECORD) {
        if (header.type == RECORD_SAMPLE) {
            struct record_sample *sample = (void *)payload;
            uint32_t zone = sample->facts.zone;
            sample->facts = *facts;
            sample->facts.zone = zone;
        }
        result = decoder_decode(outside->stream, process, thread, header.type, payload, header.size);
    }
    return header.type == RECORD_SAMPLE && result == DECODE_DONE && decoder_last_sample(outside->stream, out);
}
