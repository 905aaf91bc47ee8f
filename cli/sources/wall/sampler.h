/* Wall mode: adds the time that threads wait to the time that they run, which the source samples.
 *
 * The kernel counts how long a thread has run and how long it has queued for a processor; the rest it was
 * blocked. Blocked time goes to the stack where the thread is next found waiting, and queued time to the
 * nearest stack of any kind, unless the source samples it. So the total is right however late the recorder
 * gets to look. */
#pragma once

#include "cli/decode/decoder.h"
#include "contract/record_owner.h"
#include "contract/settings.h"
#include "symbolize/target/build_catalog.h"

struct wall_sampler;

/* The decoder must know each build that is put in `builds`; the sampler tells it of those that it adds. */
struct wall_sampler *wall_sampler_create(struct decoder *decoder, struct build_catalog *builds,
                                         const struct recording_settings *settings);
void wall_sampler_destroy(struct wall_sampler *sampler);

/* Follows a thread until it ends. `shares_ids` says that the recorder knows it by the same ids. */
void wall_sampler_watch(struct wall_sampler *sampler, const struct record_process *process,
                        const struct record_thread *record, bool shares_ids);

/* Says whether the source samples that thread's waits for a processor itself. */
void wall_sampler_leave_queued_time(struct wall_sampler *sampler, uint32_t tid, bool is_left);

/* Call it after a thread's own sample has been decoded. */
void wall_sampler_note_sample(struct wall_sampler *sampler, uint32_t tid,
                              const struct decoder_stream *stream);

struct wall_news {
    uint64_t weight;     /* that was written */
    uint64_t next_time;  /* when to look again */
    const char *problem; /* NULL, or what went wrong and the next step */
};

/* Looks at the threads that are due. The last look for a capture includes the idle ones. */
struct wall_news wall_sampler_look(struct wall_sampler *sampler, struct capture_writer *writer, bool is_last);
