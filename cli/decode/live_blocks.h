/* Follows the sampled allocations of one capture, to tell at its end which are still live.
 *
 * A block that has not been freed may be garbage that the collector has yet to reach. So it counts as live
 * only once it has survived a whole cycle. */
#pragma once

#include "cli/decode/state.h"

/* A RECORD_HEAP. */
enum decode_result heap_event_decode(struct decoder_stream *stream, const void *payload, size_t size);

/* Writes the sample of each live block again, with CAPTURE_SAMPLE_LIVE, and forgets all blocks.
 * With no writer it only forgets. */
void live_blocks_finish(struct decoder *decoder, struct capture_writer *writer);
