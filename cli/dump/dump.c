#include "cli/dump/dump.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/capture/writer.h"
#include "cli/dump/frame_rows.h"
#include "cli/dump/locals.h"
#include "cli/report/rows.h"
#include "cli/terminal/message.h"
#include "cli/terminal/text.h"
#include "inspect/unwind/library.h"

bool dump_init(struct dump *dump)
{
    *dump = (struct dump){.descriptor = (int)syscall(SYS_memfd_create, "dump", 0), .start = monotonic_now()};
    if (dump->descriptor < 0) {
        print_error("cannot make a file in memory: %s", strerror(errno));
        return false;
    }
    dump->processes = json_array();
    dump->warnings = json_array();
    dump->decoder = decoder_create();
    dump->writer = capture_writer_open(
        dump->descriptor,
        &(struct capture_header){.frequency_hz = 1, .start_unix_nanoseconds = read_clock(CLOCK_REALTIME)},
        dump->start);
    decoder_set_writer(dump->decoder, dump->writer);
    const char *problem = unwind_library_load(NULL);
    if (problem)
        dump_warn(dump, "%s", problem);
    return true;
}

static void drop_last_stack(struct dump *dump)
{
    struct dumped_stack *stack = &dump->stacks.items[--dump->stacks.count];
    json_decref(stack->row);
    json_decref(stack->locals);
    json_decref(stack->trace_arguments);
    free(stack->records.items);
}

static void close_capture(struct dump *dump)
{
    if (!dump->writer)
        return;
    decoder_set_writer(dump->decoder, NULL);
    capture_writer_close(dump->writer, monotonic_now());
    dump->writer = NULL;
}

void dump_deinit(struct dump *dump)
{
    close_capture(dump);
    while (dump->stacks.count)
        drop_last_stack(dump);
    free(dump->stacks.items);
    decoder_destroy(dump->decoder);
    build_catalog_deinit(&dump->builds);
    json_decref(dump->processes);
    json_decref(dump->warnings);
    close(dump->descriptor);
}

void dump_warn(struct dump *dump, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = format_printable_list(format, values);
    va_end(values);
    bool is_new = true;
    for (size_t i = 0; i < json_array_size(dump->warnings); i++)
        is_new &= strcmp(json_string_value(json_array_get(dump->warnings, i)), text) != 0;
    if (is_new)
        json_array_append_new(dump->warnings, json_string(text));
    free(text);
}

json_t *json_text(const char *text)
{
    char *printable = printable_text(text, strlen(text));
    json_t *string = json_string(printable);
    free(printable);
    return string;
}

json_t *json_address(vm_address address)
{
    return json_sprintf("0x%" PRIx64, address);
}

void dump_begin_subject(struct dump_subject *subject, pid_t pid, const char *command)
{
    subject->row = json_pack("{s:i, s:o, s:o, s:[], s:[]}", "pid", pid, "command", json_text(command),
                             "executable", json_text(subject->remote->target.executable), "vms", "threads");
    if (subject->dump->wants_coroutines)
        json_object_set_new(subject->row, "coroutines", json_array());
    json_array_append_new(subject->dump->processes, subject->row);
}

void dump_walk(struct dump_subject *subject, const struct registers *registers)
{
    struct stack_encoder *encoder = subject->encoder;
    walker_walk(&encoder->walker, registers, STACKS_MIXED, &encoder->stack);
    if (remote_target_learn(subject->remote, &encoder->stack))
        walker_walk(&encoder->walker, registers, STACKS_MIXED, &encoder->stack);
}

static const struct vm_description *description_of(const struct dump *dump, const struct vm_build *build)
{
    size_t i = 0;
    while (dump->builds.builds.items[i]->index != build->session_index)
        i++;
    return &dump->builds.builds.items[i]->description;
}

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

/* Naming reads symbols and source, which takes too long for a process that is being held. */
static json_t *keep_stack(struct dump_subject *subject, pid_t tid, struct reader *slots,
                          const vm_address *bases)
{
    struct dump *dump = subject->dump;
    const struct stack *stack = &subject->encoder->stack;
    /* A sample's time is its number, and a capture keeps microseconds. */
    struct sample_facts facts = {.time = dump->start + 1000 * dump->stacks.count, .weight = 1};
    struct dumped_stack *kept = ARRAY_PUSH(dump->stacks);
    *kept = (struct dumped_stack){.row = json_object(),
                                  .list = json_object_get(subject->row, tid ? "threads" : "coroutines"),
                                  .tid = tid};
    json_object_set_new(kept->row, "vm", stack->global ? json_address(stack->global) : json_null());
    if (dump->wants_locals && stack->build) {
        const struct vm_description *description = description_of(dump, stack->build);
        kept->locals = read_locals(slots, stack, bases, description);
        kept->trace_arguments = read_trace_arguments(slots, stack, description, &kept->trace_function_line);
    }
    stack_encoder_encode(subject->encoder, (struct zone_roots){0});
    struct record_header header;
    for (const void *payload; (payload = stack_encoder_next(subject->encoder, &facts, &header));) {
        size_t at = kept->records.count;
        kept->records.count += padded(sizeof header) + padded(header.size);
        kept->records.items =
            grow_array(kept->records.items, &kept->records.capacity, kept->records.count, 1);
        memcpy(kept->records.items + at, &header, sizeof header);
        memcpy(kept->records.items + at + padded(sizeof header), payload, header.size);
    }
    return kept->row;
}

json_t *dump_add_thread(struct dump_subject *subject, pid_t tid)
{
    const struct stack *stack = &subject->encoder->stack;
    struct reader *reader = &subject->encoder->walker.reader;
    vm_address bases[STACK_MAX_FRAMES];
    if (stack->build)
        vm_list_add(&subject->vms, reader, stack->build, stack->global);
    if (stack->build && subject->dump->wants_locals)
        find_frame_bases(reader, stack, bases);
    json_t *row = keep_stack(subject, tid ? tid : -1, reader, bases);
    json_object_set_new(row, "tid", tid ? json_integer(tid) : json_null());
    return row;
}

json_t *dump_add_coroutine(struct dump_subject *subject, struct reader *slots, const vm_address *bases)
{
    return keep_stack(subject, 0, slots, bases);
}

void dump_drop_stacks(struct dump_subject *subject)
{
    while (subject->dump->stacks.count > subject->dump->named_count)
        drop_last_stack(subject->dump);
    sample_writer_forget(&subject->encoder->writer);
}

static void name_stack(struct dump *dump, struct decoder_stream *stream, capture_id process,
                       const struct dumped_stack *stack)
{
    capture_id thread =
        capture_write(dump->writer, &(struct capture_thread){.process = process,
                                                             .tid = (uint32_t)stack->tid,
                                                             .name = stack->tid ? row_text(stack->row, "name")
                                                                                : "coroutines"});
    struct record_header header;
    for (size_t at = 0; at < stack->records.count; at += padded(header.size)) {
        memcpy(&header, stack->records.items + at, sizeof header);
        at += padded(sizeof header);
        decoder_decode(stream, process, thread, header.type, stack->records.items + at, header.size);
    }
}

static void list_vms(struct dump_subject *subject)
{
    struct dump *dump = subject->dump;
    for (size_t i = 0; i < subject->vms.count; i++) {
        const struct found_vm *vm = &subject->vms.items[i];
        json_t *row = json_pack("{s:o, s:o, s:n}", "address", json_address(vm->global), "version",
                                json_text(description_of(dump, vm->build)->version), "tid");
        for (const struct dumped_stack *stack = dump->stacks.items + dump->named_count;
             stack < dump->stacks.items + dump->stacks.count; stack++)
            if (stack->tid && strcmp(row_text(stack->row, "vm"), row_text(row, "address")) == 0)
                json_object_set(row, "tid", json_object_get(stack->row, "tid"));
        json_array_append_new(json_object_get(subject->row, "vms"), row);
    }
}

void dump_end_subject(struct dump_subject *subject, struct decoder_stream *stream)
{
    struct dump *dump = subject->dump;
    for (size_t i = 0; i < dump->builds.builds.count; i++) {
        const struct known_build *build = dump->builds.builds.items[i];
        decoder_add_vm_build(dump->decoder, build->index, &build->description);
        if (!build->can_walk)
            dump_warn(dump, "%s", build->description.problem);
    }
    list_vms(subject);
    capture_id process = capture_write(
        dump->writer, &(struct capture_process){.pid = (uint32_t)row_count(subject->row, "pid")});
    for (; dump->named_count < dump->stacks.count; dump->named_count++)
        name_stack(dump, stream, process, &dump->stacks.items[dump->named_count]);
    decoder_finish_names(dump->decoder);
    decoder_stream_close(stream);
    busy_stacks_deinit(&subject->busy);
    free(subject->vms.items);
}

json_t *dump_finish(struct dump *dump, struct selection *selection)
{
    close_capture(dump);
    struct profile profile;
    json_t *whole = NULL;
    if (profile_load_descriptor(&profile, selection, dump->descriptor) == EXIT_DONE) {
        add_frame_rows(dump, &profile);
        whole = json_pack("{s:O, s:O}", "processes", dump->processes, "warnings", dump->warnings);
    }
    profile_deinit(&profile);
    return whole;
}
