#include "cli/sources/sink.h"

#include "contract/record_sample.h"
#include "contract/record_types.h"

enum {
    /* Builds that the wall sampler meets before the source does are numbered apart from the source's. */
    FIRST_WALL_BUILD = 128
};

void sink_init(struct sink *sink, const struct recording_settings *settings)
{
    *sink = (struct sink){
        .decoder = decoder_create(), .builds.first_index = FIRST_WALL_BUILD, .next_wall_look = UINT64_MAX};
    if (settings->mode == SAMPLING_WALL)
        sink->wall = wall_sampler_create(sink->decoder, &sink->builds, settings);
}

void sink_deinit(struct sink *sink)
{
    if (sink->wall)
        wall_sampler_destroy(sink->wall);
    decoder_destroy(sink->decoder);
    build_catalog_deinit(&sink->builds);
}

static void look_at_waiting_threads(struct sink *sink, bool is_last)
{
    if (!sink->wall)
        return;
    struct wall_news news = wall_sampler_look(sink->wall, sink->writer, is_last);
    sink->news.weight += news.weight;
    sink->next_wall_look = news.next_time;
    if (news.problem && news.problem != sink->wall_problem && sink->writer) {
        capture_write(sink->writer, &(struct capture_notice){CAPTURE_WARNING, news.problem});
        sink->wall_problem = news.problem;
    }
}

void sink_set_writer(struct sink *sink, struct capture_writer *writer)
{
    look_at_waiting_threads(sink, true);
    sink->wall_problem = NULL;
    decoder_set_writer(sink->decoder, writer);
    sink->writer = writer;
}

void sink_add_build(struct sink *sink, const struct known_build *build)
{
    decoder_add_vm_build(sink->decoder, build->index, &build->description);
    for (size_t i = 0; i < sink->builds.builds.count; i++) {
        if (sink->builds.builds.items[i]->index == build->index) {
            *sink->builds.builds.items[i] = *build;
            return;
        }
    }
    *ARRAY_PUSH(sink->builds.builds) = copy_bytes(build, sizeof *build);
}

bool sink_take_record(struct sink *sink, const struct sample_owner *owner, struct record_header header,
                      const void *payload)
{
    if (decoder_decode(owner->stream, owner->process, owner->thread, header.type, payload, header.size) !=
        DECODE_DONE)
        return false;
    if (header.type != RECORD_SAMPLE)
        return true;
    uint64_t *count = sink->writer ? &sink->news.weight : &sink->news.counts.lost;
    *count += ((const struct record_sample *)payload)->facts.weight;
    if (sink->wall)
        wall_sampler_note_sample(sink->wall, owner->tid, owner->stream);
    return true;
}

void sink_end_batch(struct sink *sink)
{
    look_at_waiting_threads(sink, false);
    decoder_improve_names(sink->decoder);
}
