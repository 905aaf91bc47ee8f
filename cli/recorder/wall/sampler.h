/* Wall mode: adds the time that threads wait to the time that they run, which their agents sample.
 *
 * The kernel counts how long a thread has run and how long it has queued for a processor; the rest it was
 * blocked. Blocked time goes to the stack where the thread is next found waiting, and queued time to its
 * latest stack of any kind. So the total is right however late the recorder gets to look. */
#pragma once

#include "cli/recorder/decode/decoder.h"
#include "contract/record_owner.h"
#include "contract/settings.h"

struct wall_sampler;

struct wall_sampler *wall_sampler_create(struct decoder *decoder, const struct recording_settings *settings);
void wall_sampler_destroy(struct wall_sampler *sampler);

/* Follows a thread until it ends. Call it again when its name changes. */
void wall_sampler_watch(struct wall_sampler *sampler, const struct record_process *process,
                        const struct record_thread *thread);

/* Call it after a thread's own sample has been decoded. */
void wall_sampler_note_sample(struct wall_sampler *sampler, uint32_t tid,
                              const struct decoder_stream *stream);

/* Looks at the threads, and returns when to call again. The last call for a capture looks at idle ones too.
 */
uint64_t wall_sampler_tick(struct wall_sampler *sampler, struct capture_writer *writer, bool is_last);

/* Returns what has gone wrong since the last call, with the next step, or NULL. */
const char *wall_sampler_take_problem(struct wall_sampler *sampler);
