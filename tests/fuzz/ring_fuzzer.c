/* Drains a ring that may hold anything into a capture, which must then read back whole.
 * The input is a struct vm_description, and then the ring's bytes. */
#include "cli/capture/writer.h"
#include "cli/decode/decoder.h"
#include "cli/profile/profile.h"
#include "symbolize/process/process_access.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/snapshot.h"

#include <sys/mman.h>
#include <unistd.h>

static const size_t RING_AT = sizeof(struct vm_description);

static void drain(struct decoder_stream *stream, struct capture_writer *writer, const uint8_t *bytes,
                  size_t size)
{
    static _Alignas(8) uint8_t data[SNAPSHOT_RING_SIZE], payload[SNAPSHOT_RING_SIZE];
    struct ring_cursors cursors = {.written = size};
    struct ring ring = {&cursors, data, sizeof data};
    memcpy(data, bytes, size);
    memset(data + size, 0, sizeof data - size);
    capture_id process = capture_write(writer, &(struct capture_process){.pid = 1});
    capture_id thread = capture_write(writer, &(struct capture_thread){.process = process, .tid = 1});
    struct record_header header;
    while (ring_read(&ring, &header, payload) == RING_RECORD) {
        /* A block of its own, so that a read past the record's end is seen. */
        void *record = allocate(header.size, 1);
        memcpy(record, payload, header.size);
        decoder_decode(stream, process, thread, header.type, record, header.size);
        free(record);
    }
}

static void check_capture(int descriptor)
{
    struct profile profile;
    REQUIRE(profile_load_descriptor(&profile, &(struct selection){0}, descriptor) == EXIT_DONE);
    REQUIRE(profile.files.items[0].is_complete && !profile.files.items[0].damaged_parts);
    profile_deinit(&profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < RING_AT || size - RING_AT > SNAPSHOT_RING_SIZE)
        return 0;
    int descriptor = memfd_create("capture", MFD_CLOEXEC);
    struct capture_writer *writer = capture_writer_open(descriptor, &(struct capture_header){0}, 0);
    struct decoder *decoder = decoder_create();
    decoder_add_vm_build(decoder, 0, (const struct vm_description *)data);
    decoder_set_writer(decoder, writer);
    struct decoder_stream *stream = decoder_stream_open(decoder, process_access(getpid()));
    drain(stream, writer, data + RING_AT, size - RING_AT);
    decoder_set_writer(decoder, NULL);
    decoder_stream_close(stream);
    decoder_destroy(decoder);
    REQUIRE(capture_writer_close(writer, 0) == 0);
    check_capture(descriptor);
    close(descriptor);
    return 0;
}

/* Mostly changes a few bytes where they are, so that the records after them are still reached. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    enum {
        STRETCH = 32
    };
    if (size < RING_AT + STRETCH)
        return size;
    if (seed % 8 == 0)
        return RING_AT + LLVMFuzzerMutate(data + RING_AT, size - RING_AT, capacity - RING_AT);
    size_t start = seed % 8 == 1 ? 0 : RING_AT, end = seed % 8 == 1 ? sizeof(struct vm_layout) : size;
    LLVMFuzzerMutate(data + start + seed / 8 % (end - start - STRETCH + 1), STRETCH, STRETCH);
    return size;
}
