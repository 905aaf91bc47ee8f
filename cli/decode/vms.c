#include "cli/decode/vms.h"

#include <stdio.h>

#include "inspect/layout/layout_members.h"

enum {
    MAX_VMS = 1024
};

static void vm_deinit(struct decoded_vm *vm)
{
    key_table_deinit(&vm->trace_marks);
    key_table_deinit(&vm->penalties);
}

void vms_deinit(struct decoder *decoder)
{
    struct decoded_vm *vm = decoder->vms;
    HASH_CLEAR(hh, decoder->vms);
    while (vm) {
        struct decoded_vm *next = vm->hh.next;
        vm_deinit(vm);
        free(vm);
        vm = next;
    }
}

/* A new one, or else the least recently used. */
static struct decoded_vm *take_spare(struct decoder *decoder)
{
    if (HASH_COUNT(decoder->vms) < MAX_VMS)
        return allocate(1, sizeof *decoder->vms);
    struct decoded_vm *oldest = decoder->vms;
    HASH_DEL(decoder->vms, oldest);
    vm_deinit(oldest);
    return oldest;
}

struct decoded_vm *vm_find(struct decoder_stream *stream, vm_address global, uint8_t build)
{
    struct decoder *decoder = stream->decoder;
    if (!global || !decoder->builds[build])
        return NULL;
    uint64_t key = KEY_OF_NUMBERS(stream->target.id, global, build);
    struct decoded_vm *vm;
    HASH_FIND(hh, decoder->vms, &key, sizeof key, vm);
    if (vm && (!vm->hh.next || HASH_COUNT(decoder->vms) < MAX_VMS / 2))
        return vm;
    if (vm) {
        HASH_DEL(decoder->vms, vm);
    } else {
        vm = take_spare(decoder);
        *vm = (struct decoded_vm){.key = key,
                                  .target = stream->target,
                                  .global = global,
                                  .build = decoder->builds[build],
                                  .abort_version = ++decoder->last_version};
    }
    HASH_ADD(hh, decoder->vms, key, sizeof key, vm);
    return vm;
}

static void list_offsets(const struct vm_layout *layout, char *text, size_t capacity)
{
    size_t size = 0;
    *text = '\0';
    for (const struct layout_member *member = layout_members; member->name && size < capacity; member++)
        if (layout->features && member_value(layout, member) != LAYOUT_ABSENT)
            size += (size_t)snprintf(text + size, capacity - size, "%s%s=%d", size ? " " : "", member->name,
                                     member_value(layout, member));
}

capture_id vm_build_id(struct decoder *decoder, struct decoded_build *build)
{
    if (is_written(decoder, build->written))
        return build->written.id;
    const struct vm_description *description = &build->description;
    char names[sizeof description->opcode_names + 1] = "";
    size_t size = 0;
    for (int i = 0; i < VM_MAX_OPCODES && *description->opcode_names[i]; i++)
        size += (size_t)snprintf(names + size, sizeof names - size, "%s%s", i ? " " : "",
                                 description->opcode_names[i]);
    char offsets[4096];
    list_offsets(&description->layout, offsets, sizeof offsets);
    struct capture_vm_build record = {.version = description->version,
                                      .problem = description->problem,
                                      .opcode_names = names,
                                      .fingerprint = description->layout.fingerprint,
                                      .features = description->layout.features,
                                      .evidence = description->evidence,
                                      .offsets = offsets};
    build->written = written_now(decoder, capture_write(decoder->writer, &record));
    return build->written.id;
}

capture_id vm_id(struct decoder_stream *stream, struct decoded_vm *vm)
{
    struct decoder *decoder = stream->decoder;
    if (!is_written(decoder, vm->written) || vm->process != stream->process) {
        struct capture_vm record = {.process = stream->process,
                                    .address = vm->global,
                                    .instance = vm->instance,
                                    .build = vm_build_id(decoder, vm->build)};
        vm->written = written_now(decoder, capture_write(decoder->writer, &record));
        vm->process = stream->process;
    }
    return vm->written.id;
}

void vm_end_generation(struct decoder_stream *stream, struct decoded_vm *vm, bool is_flush, uint64_t time)
{
    if (is_flush && stream->decoder->writer)
        capture_write(stream->decoder->writer,
                      &(struct capture_flush){time, vm_id(stream, vm), vm->usage.code_reserved,
                                              vm->usage.code_limit, vm->usage.traces, vm->usage.trace_limit});
    if (is_flush)
        vm->usage = (struct jit_usage){0};
    vm->trace_generation++;
    key_table_deinit(&vm->trace_marks);
}

static void start_next_instance(struct decoder_stream *stream, struct decoded_vm *vm, uint32_t instance)
{
    vm_end_generation(stream, vm, false, 0);
    key_table_deinit(&vm->penalties);
    vm->instance = instance;
    vm->usage = (struct jit_usage){0};
    vm->written = (struct written_id){0};
}

enum decode_result vm_decode(struct decoder_stream *stream, const void *payload, size_t size)
{
    const struct record_vm *record = payload;
    struct decoded_vm *vm = size >= sizeof *record ? vm_find(stream, record->global, record->vm_build) : NULL;
    if (!vm)
        return DECODE_DAMAGED;
    /* Threads may take turns with a VM, and their rings are read in any order. */
    if (record->time < vm->usage_time)
        return DECODE_DONE;
    vm->usage_time = record->time;
    if (record->instance != vm->instance)
        start_next_instance(stream, vm, record->instance);
    if (!record->jit.code_limit)
        return DECODE_DONE;
    if (record->jit.code_used < vm->usage.code_used)
        vm_end_generation(stream, vm, true, record->time);
    uint32_t most_traces = vm->usage.traces > record->jit.traces ? vm->usage.traces : record->jit.traces;
    vm->usage = record->jit;
    vm->usage.traces = most_traces;
    return DECODE_DONE;
}
