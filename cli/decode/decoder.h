/* Turns the records of rings into those of a capture: slots and addresses become named frames.
 * It trusts nothing that it is given, and its memory does not grow with the code that the host loads. */
#pragma once

#include <stddef.h>

#include "cli/capture/records.h"
#include "cli/decode/result.h"
#include "contract/vm_description.h"
#include "symbolize/target/access.h"

struct capture_writer;
struct decoder;
struct decoder_stream; /* mirrors the slots of one ring */

struct decoder *decoder_create(void);
/* Close its streams first. */
void decoder_destroy(struct decoder *decoder);

/* Writes to `writer` from now on, and defines there all that its samples need: the rings need not send
 * anything again. With NULL, definitions are followed and samples are dropped.
 * The writer before it must still be open: it gets the allocations that are live at its end. */
void decoder_set_writer(struct decoder *decoder, struct capture_writer *writer);

/* Copies the description that records mean by vm_build `index`. Call it before decoding any of them. */
void decoder_add_vm_build(struct decoder *decoder, uint8_t index, const struct vm_description *description);

/* Open one when a ring gets an owner. `target` is that owner's process. */
struct decoder_stream *decoder_stream_open(struct decoder *decoder, struct target_access target);
void decoder_stream_close(struct decoder_stream *stream);

/* `payload` is aligned to 8. `process` and `thread` are ids in the current capture. */
enum decode_result decoder_decode(struct decoder_stream *stream, uint32_t process, uint32_t thread,
                                  uint32_t type, const void *payload, size_t size);

/* A sample as it was written, for as long as its capture is the current one. */
struct decoded_sample {
    struct capture_sample record;
    uint32_t capture;
    vm_address global; /* of its VM, or 0 */
};

/* These return false if the sample is of no capture, or of an earlier one. */
bool decoder_last_sample(const struct decoder_stream *stream, struct decoded_sample *out);
bool decoder_repeat_sample(struct decoder *decoder, const struct decoded_sample *sample);

/* Looks for missing names in the heaps of live processes, for a bounded time. Call it after each drain. */
void decoder_improve_names(struct decoder *decoder);
/* The same for all of them at once, when there is only one look at the target. */
void decoder_finish_names(struct decoder *decoder);
