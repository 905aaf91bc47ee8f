#include "cli/sources/walking/stack_encoder.h"

#include <sys/mman.h>

#include "base/allocate.h"
#include "base/clock.h"
#include "inspect/encode/zone_list.h"

enum {
    BUFFER_SIZE = 1024 * 1024
};

static _Alignas(8) uint8_t buffer[BUFFER_SIZE];
static _Alignas(8) uint8_t payload[BUFFER_SIZE];

struct stack_encoder *stack_encoder_create(const struct target *target)
{
    /* Its tables are large and mostly unused, so they take fresh pages. */
    struct stack_encoder *encoder =
        mmap(NULL, sizeof *encoder, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    encoder = allocated_or_exit(encoder == MAP_FAILED ? NULL : encoder);
    walker_init(&encoder->walker, target);
    encoder->walker.reader = *target->memory;
    sample_writer_init(&encoder->writer, (struct ring){&encoder->cursors, buffer, BUFFER_SIZE},
                       &encoder->walker);
    return encoder;
}

void stack_encoder_destroy(struct stack_encoder *encoder)
{
    munmap(encoder, sizeof *encoder);
}

void stack_encoder_encode(struct stack_encoder *encoder, struct zone_roots zones)
{
    struct sample_facts facts = {.time = monotonic_now()};
    encoder->cursors.written = encoder->cursors.consumed = 0;
    zones_write_for_sample(&encoder->writer, &encoder->stack, zones, &facts);
    sample_writer_write(&encoder->writer, &encoder->stack, &facts);
}

const void *stack_encoder_next(struct stack_encoder *encoder, const struct sample_facts *facts,
                               struct record_header *header)
{
    if (ring_read(&encoder->writer.ring, header, payload) != RING_RECORD)
        return NULL;
    if (header->type == RECORD_SAMPLE) {
        struct record_sample *sample = (void *)payload;
        uint32_t zone = sample->facts.zone;
        sample->facts = *facts;
        sample->facts.zone = zone;
    }
    return payload;
}

bool stack_encoder_decode(struct stack_encoder *encoder, struct decoder_stream *stream, capture_id process,
                          capture_id thread, const struct sample_facts *facts, struct decoded_sample *out)
{
    struct record_header header = {0};
    enum decode_result result = DECODE_DAMAGED;
    for (const void *record; (record = stack_encoder_next(encoder, facts, &header));)
        result = decoder_decode(stream, process, thread, header.type, record, header.size);
    return header.type == RECORD_SAMPLE && result == DECODE_DONE && decoder_last_sample(stream, out);
}

void stack_encoder_discard(struct stack_encoder *encoder)
{
    struct record_header header;
    while (ring_read(&encoder->writer.ring, &header, payload) == RING_RECORD)
        if (header.type != RECORD_SAMPLE && header.type != RECORD_ZONES)
            sample_writer_forget(&encoder->writer);
}
