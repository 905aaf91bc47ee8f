#include "cli/heap/look_records.h"

#include <inttypes.h>

#include "cli/report/amounts.h"

static const char *const type_labels[OBJECT_NUMBER] = {
    [OBJECT_NIL] = "[internal]",     [OBJECT_STRING] = "[string]",       [OBJECT_UPVALUE] = "[upvalue]",
    [OBJECT_THREAD] = "[thread]",    [OBJECT_PROTOTYPE] = "[prototype]", [OBJECT_FUNCTION] = "[function]",
    [OBJECT_TRACE] = "[trace]",      [OBJECT_CDATA] = "[cdata]",         [OBJECT_TABLE] = "[table]",
    [OBJECT_USERDATA] = "[userdata]"};

static capture_id write_frame(struct capture_writer *writer, capture_id caller,
                              const struct capture_function *function)
{
    struct capture_location location = {.function = capture_write(writer, function), .line = function->line};
    location.position = function->kind == CAPTURE_FUNCTION_LUA ? CAPTURE_POSITION_UNKNOWN : 0;
    return capture_write_stack(writer, caller, capture_write(writer, &location));
}

static capture_id write_marker(struct capture_writer *writer, capture_id caller, const char *name)
{
    return write_frame(writer, caller,
                       &(struct capture_function){.kind = CAPTURE_FUNCTION_MARKER, .name = name});
}

static capture_id write_step(struct capture_writer *writer, capture_id caller, const struct heap_path *path)
{
    if (!path->is_function)
        return write_marker(writer, caller, path->name);
    struct capture_function function = {.kind = CAPTURE_FUNCTION_LUA,
                                        .file = path->file,
                                        .line = path->line,
                                        .variant = path->variant,
                                        .name = path->name};
    return write_frame(writer, caller, &function);
}

/* `sample` has all that the VM's samples share. */
static void write_paths(struct capture_writer *writer, const struct heap_paths *paths,
                        struct capture_sample sample)
{
    capture_id *stacks = allocate(paths->paths.count, sizeof *stacks);
    for (size_t i = 1; i < paths->paths.count; i++)
        stacks[i] = write_step(writer, stacks[paths->paths.items[i].parent], &paths->paths.items[i]);
    for (size_t i = 1; i < paths->paths.count; i++) {
        const struct heap_path *path = &paths->paths.items[i];
        capture_write(writer, &(struct capture_heap_step){.stack = stacks[i],
                                                          .count = path->count,
                                                          .entries = path->entries,
                                                          .shared_count = path->shared_count,
                                                          .other_holder = stacks[path->other_holder],
                                                          .file = path->file,
                                                          .line = path->line,
                                                          .vm = sample.vm});
        for (size_t type = 0; type < COUNT_OF(type_labels); type++) {
            sample.weight = path->own.of_type[type].bytes;
            sample.objects = path->own.of_type[type].objects;
            if (!sample.weight)
                continue;
            sample.stack = write_marker(writer, stacks[i], type_labels[type]);
            capture_write(writer, &sample);
        }
    }
    free(stacks);
}

static void write_warning(struct capture_writer *writer, const char *text)
{
    capture_write(writer, &(struct capture_notice){.level = CAPTURE_WARNING, .text = text});
}

static void write_flaws(struct capture_writer *writer, const struct heap_paths *paths, pid_t pid,
                        struct capture_sample sample)
{
    int64_t missed = heap_paths_missed_bytes(paths);
    if (!missed && !paths->damage_count)
        return;
    char *text = format_text(
        "this is a partial answer: a heap of process %d is damaged, or was in the middle of a change. Its "
        "objects "
        "add up to %s and the collector counts %s; %" PRIu64 " object%s or lists could not be read. Some of "
        "[garbage] may be in use",
        pid, format_bytes(paths->counted_bytes).text, format_bytes(paths->collector_bytes).text,
        paths->damage_count, plural(paths->damage_count));
    write_warning(writer, text);
    free(text);
    if (missed <= 0)
        return;
    sample.weight = (uint64_t)missed;
    sample.stack = write_frame(
        writer, 0,
        &(struct capture_function){.kind = CAPTURE_FUNCTION_UNKNOWN, .name = "[unknown: in no object]"});
    capture_write(writer, &sample);
}

void write_look(struct capture_writer *writer, const struct look *look, uint64_t time, uint64_t serial)
{
    capture_id process = capture_write(
        writer, &(struct capture_process){.pid = (uint32_t)look->pid, .command = look->command});
    struct capture_sample sample = {
        .time = time,
        .thread = capture_write(writer, &(struct capture_thread){process, (uint32_t)look->pid, "heap"}),
        .state = VM_STATE_HOST};
    struct capture_heap heap = {.time = time,
                                .process = process,
                                .vm_count = (uint32_t)look->vms.count,
                                .private_bytes = look->private_bytes,
                                .shared_bytes = look->shared_bytes,
                                .copied_bytes = look->copied_bytes,
                                .held_nanoseconds = look->held_nanoseconds};
    for (size_t i = 0; i < look->vms.count; i++) {
        const struct seen_vm *vm = &look->vms.items[i];
        struct capture_vm_build build = {.version = vm->description->version,
                                         .fingerprint = vm->description->layout.fingerprint,
                                         .features = vm->description->layout.features,
                                         .evidence = vm->description->evidence};
        sample.vm = capture_write(
            writer, &(struct capture_vm){process, vm->global, serial, capture_write(writer, &build)});
        write_paths(writer, &vm->paths, sample);
        write_flaws(writer, &vm->paths, look->pid, sample);
        heap.collector_bytes += vm->paths.collector_bytes;
    }
    for (size_t i = 0; i < look->warnings.count; i++)
        write_warning(writer, look->warnings.items[i]);
    capture_write(writer, &heap);
}
