#include "cli/decode/decoder.h"

#include <utlist.h>

#include "cli/decode/aborts.h"
#include "cli/decode/heap_naming.h"
#include "cli/decode/live_blocks.h"
#include "cli/decode/loads.h"
#include "cli/decode/modules.h"
#include "cli/decode/naming.h"
#include "cli/decode/prototypes.h"
#include "cli/decode/sample.h"
#include "cli/decode/traces.h"
#include "cli/decode/zones.h"

struct decoder *decoder_create(void)
{
    struct decoder *decoder = allocate(1, sizeof *decoder);
    decoder->capture = 1;
    decoder->naming = allocate(1, sizeof *decoder->naming);
    return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
    live_blocks_finish(decoder, NULL);
    naming_deinit(decoder->naming);
    free(decoder->naming);
    c_functions_sweep(decoder, NULL);
    vms_deinit(decoder);
    module_set_deinit(&decoder->modules);
    for (int i = 0; i < DECODER_MAX_VM_BUILDS; i++)
        free(decoder->builds[i]);
    free(decoder);
}

static void tell_cost_of_events(struct decoder *decoder)
{
    const double least_warned = 0.05;
    if (!decoder->writer || !decoder->own_handler_weight)
        return;
    double share = (double)decoder->own_handler_weight / (double)decoder->weight;
    char *text =
        format_text("listening to the JIT compiler's events took %.0f%% of the run, which is left out "
                    "of the profile: record without --jit-events to see the program at its own speed",
                    100 * share);
    capture_write(decoder->writer,
                  &(struct capture_notice){share < least_warned ? CAPTURE_NOTE : CAPTURE_WARNING, text});
    free(text);
}

void decoder_set_writer(struct decoder *decoder, struct capture_writer *writer)
{
    live_blocks_finish(decoder, decoder->writer);
    for (size_t i = 0; i < decoder->naming->wanted.count; i++)
        naming_give_up(decoder, &decoder->naming->wanted.items[i]);
    tell_cost_of_events(decoder);
    decoder->weight = decoder->own_handler_weight = 0;
    /* Also write the builds that no sample saw: they explain why a profile has no Lua in it. */
    for (size_t i = 0; decoder->writer && i < DECODER_MAX_VM_BUILDS; i++)
        if (decoder->builds[i])
            vm_build_id(decoder, decoder->builds[i]);
    /* Caches that were never used are left untouched, which keeps start-up short. */
    if (decoder->last_version) {
        memset(decoder->stacks, 0, sizeof decoder->stacks);
        memset(decoder->locations, 0, sizeof decoder->locations);
    }
    decoder->writer = writer;
    decoder->capture++;
    decoder->cold_code_size = 0;
}

static void end_texts(void *texts, size_t total_size, size_t size)
{
    for (size_t end = size; end <= total_size; end += size)
        ((char *)texts)[end - 1] = '\0';
}

void decoder_add_vm_build(struct decoder *decoder, uint8_t index, const struct vm_description *description)
{
    /* Traces and VMs point at it, so it never moves. */
    if (!decoder->builds[index])
        decoder->builds[index] = allocate(1, sizeof *decoder->builds[index]);
    struct decoded_build *build = decoder->builds[index];
    struct vm_description *copy = &build->description;
    *copy = *description;
    end_texts(copy->version, sizeof copy->version, sizeof copy->version);
    end_texts(copy->problem, sizeof copy->problem, sizeof copy->problem);
    end_texts(copy->builtin_names, sizeof copy->builtin_names, sizeof *copy->builtin_names);
    end_texts(copy->opcode_names, sizeof copy->opcode_names, sizeof *copy->opcode_names);
    end_texts(copy->ir_opcode_names, sizeof copy->ir_opcode_names, sizeof *copy->ir_opcode_names);
    end_texts(copy->trace_errors, sizeof copy->trace_errors, sizeof *copy->trace_errors);
    opcode_map_init(&build->opcodes, copy);
    build->written = (struct written_id){0};
}

struct decoder_stream *decoder_stream_open(struct decoder *decoder, struct target_access target)
{
    struct decoder_stream *stream = allocate(1, sizeof *stream);
    stream->decoder = decoder;
    stream->target = target;
    directory_list_add(&stream->directories, target.methods->directory(&target));
    change_version(stream);
    DL_APPEND(decoder->streams, stream);
    return stream;
}

void decoder_stream_close(struct decoder_stream *stream)
{
    heap_naming_last_chance(stream->decoder, stream->target.id);
    DL_DELETE(stream->decoder->streams, stream);
    for (int i = 0; i < TRACE_SLOTS; i++)
        decoded_trace_free(stream->traces[i]);
    for (int i = 0; i < PROTOTYPE_SLOTS; i++)
        lua_function_release(stream->functions[i]);
    modules_forget_new(stream);
    free(stream->zones.items);
    directory_list_deinit(&stream->directories);
    for (int i = 0; i < LOAD_SLOTS; i++)
        free(stream->loads[i]);
    free(stream);
}

static enum decode_result warning_decode(struct decoder_stream *stream, const void *payload, size_t size)
{
    char *text = copy_bytes(payload, size);
    if (stream->decoder->writer)
        capture_write(stream->decoder->writer, &(struct capture_notice){CAPTURE_WARNING, text});
    free(text);
    return DECODE_DONE;
}

enum decode_result decoder_decode(struct decoder_stream *stream, uint32_t process, uint32_t thread,
                                  uint32_t type, const void *payload, size_t size)
{
    stream->process = process;
    stream->thread = thread;
    switch (type) {
    case RECORD_SAMPLE:
        if (stream->new_modules.count && size >= sizeof(struct record_sample))
            modules_open_new(stream, ((const struct record_sample *)payload)->facts.time);
        return sample_decode(stream, payload, size);
    case RECORD_MODULE:
        return module_define(stream, payload, size);
    case RECORD_PROTOTYPE:
        return prototype_define(stream, payload, size);
    case RECORD_BYTECODE:
        return bytecode_define(stream, payload, size);
    case RECORD_TRACE:
        return trace_define(stream, payload, size);
    case RECORD_PENALTIES:
        return penalties_decode(stream, payload, size);
    case RECORD_ABORT:
        return abort_decode(stream, payload, size);
    case RECORD_ZONES:
        return zones_decode(stream, payload, size);
    case RECORD_ZONE_END:
        return zone_end_decode(stream, payload, size);
    case RECORD_HEAP:
        return heap_event_decode(stream, payload, size);
    case RECORD_WARNING:
        return warning_decode(stream, payload, size);
    case RECORD_VM:
        return vm_decode(stream, payload, size);
    case RECORD_LOAD:
        return load_decode(stream, payload, size);
    case RECORD_DIRECTORY:
        directory_list_add(&stream->directories, copy_bytes(payload, size));
        return DECODE_DONE;
    default:
        return DECODE_NOT_MINE;
    }
}

void decoder_improve_names(struct decoder *decoder)
{
    heap_naming_step(decoder);
}

bool decoder_last_sample(const struct decoder_stream *stream, struct decoded_sample *out)
{
    *out = (struct decoded_sample){stream->last_sample.sample, stream->last_sample.written.capture,
                                   stream->last_sample.global};
    return is_written(stream->decoder, stream->last_sample.written);
}

bool decoder_repeat_sample(struct decoder *decoder, const struct decoded_sample *sample)
{
    if (sample->capture != decoder->capture || !decoder->writer)
        return false;
    capture_write(decoder->writer, &sample->record);
    return true;
}

void decoder_finish_names(struct decoder *decoder)
{
    heap_naming_finish(decoder);
}
