/* Dumps the process in a core file. */
#include "cli/dump/subjects.h"

#include "cli/dump/coroutine_groups.h"
#include "cli/terminal/message.h"
#include "symbolize/core/core_access.h"
#include "symbolize/vm/thread_frames.h"

static vm_address current_thread_of(struct reader *reader, const struct found_vm *vm)
{
    return read_ref(reader, vm->build->layout, member(vm->global, vm->build->layout->global.current_thread));
}

static vm_address c_frame_of(struct reader *reader, const struct found_vm *vm, vm_address thread)
{
    return read_u64(reader, member(thread, vm->build->layout->thread.c_frame)) & ~(vm_address)C_FRAME_FLAGS;
}

/* A thread's own stack is among the last things in a core, and so the first to be lost by truncation. The
 * Lua stack is in the heap. The VM notes its innermost frame in C and in traces; the interpreter keeps
 * that in a register. */
static void add_lua_frames_from_heap(struct dump_subject *subject, const struct found_vm *vm)
{
    struct stack *stack = &subject->encoder->stack;
    struct reader *reader = subject->heap;
    const struct vm_layout *layout = vm->build->layout;
    vm_address thread = current_thread_of(reader, vm);
    enum vm_state state = declared_state(
        reader,
        &(struct activation){.build = vm->build, .layout = layout, .thread = thread, .global = vm->global});
    bool is_in_trace = state == VM_STATE_TRACE && layout->has_jit;
    if ((!is_in_trace && state != VM_STATE_C) || stack->build || stack->count == STACK_MAX_FRAMES)
        return;
    vm_address base = is_in_trace ? read_ref(reader, layout, member(vm->global, layout->global.jit_base))
                                  : read_u64(reader, member(thread, layout->thread.base));
    struct thread_frames frames = thread_frames_from(
        reader, layout, thread, read_ref(reader, layout, member(thread, layout->thread.stack)), base);
    stack->build = vm->build;
    stack->global = vm->global;
    stack->thread = stack->threads[stack->thread_count++] = thread;
    stack->state = state;
    while (stack->count < STACK_MAX_FRAMES - 1 && thread_frames_next(&frames, &stack->frames[stack->count]))
        stack->frame_builds[stack->count++] = (uint8_t)(vm->build - subject->remote->target.builds);
    stack->frames[stack->count++] =
        (struct frame){.kind = FRAME_UNKNOWN, .position = UNKNOWN_UNREADABLE_STACK};
}

static void add_row(struct dump_subject *subject, pid_t tid, const char *status)
{
    json_t *row = dump_add_thread(subject, tid);
    json_object_set_new(row, "name", json_null());
    json_object_set_new(row, "status", status ? json_string(status) : json_null());
}

static void add_thread(struct dump_subject *subject, const struct core_file *file,
                       const struct core_thread *thread)
{
    vm_address stack_pointer = thread->registers.value[REGISTER_SP];
    const struct core_segment *lost =
        core_bytes(file, stack_pointer, 1) ? NULL : core_segment_at(file, stack_pointer);
    *ARRAY_PUSH(subject->busy.pointers) = stack_pointer;
    dump_walk(subject, &thread->registers);
    for (size_t i = 0; lost && i < subject->vms.count; i++) {
        const struct found_vm *vm = &subject->vms.items[i];
        vm_address c_frame = c_frame_of(subject->heap, vm, current_thread_of(subject->heap, vm));
        if (c_frame >= stack_pointer && c_frame < lost->end)
            add_lua_frames_from_heap(subject, vm);
    }
    add_row(subject, thread->tid, file->signal && thread == file->threads.items ? "got the signal" : NULL);
}

/* For a core that has lost its list of threads. */
static void add_last_stack(struct dump_subject *subject, struct found_vm vm)
{
    vm_address c_frame = c_frame_of(subject->heap, &vm, current_thread_of(subject->heap, &vm));
    if (!c_frame)
        return;
    *ARRAY_PUSH(subject->busy.pointers) = c_frame;
    struct stack *stack = &subject->encoder->stack;
    memset(stack, 0, offsetof(struct stack, frames));
    stack->frames[stack->count++] =
        (struct frame){.kind = FRAME_UNKNOWN, .position = UNKNOWN_UNREADABLE_STACK};
    add_lua_frames_from_heap(subject, &vm);
    if (stack->build)
        add_row(subject, 0, "the last to run Lua");
}

static void dump_target(struct dump *dump, struct core_target *core)
{
    const struct core_file *file = &core->file;
    remote_target_find_builds(&core->remote, &dump->builds);
    struct dump_subject subject = {.dump = dump,
                                   .remote = &core->remote,
                                   .encoder = stack_encoder_create(&core->remote.target),
                                   .heap = &core->reader};
    dump_begin_subject(&subject, file->pid, file->command);
    json_object_set_new(subject.row, "signal", file->signal ? json_integer(file->signal) : json_null());
    json_object_set_new(subject.row, "fault_address",
                        file->has_fault_address ? json_address(file->fault_address) : json_null());
    core_target_find_vms(core, &subject.vms);
    for (size_t i = 0; i < file->threads.count; i++)
        add_thread(&subject, file, &file->threads.items[i]);
    for (size_t i = 0; !file->threads.count && i < subject.vms.count; i++)
        add_last_stack(&subject, subject.vms.items[i]);
    if (dump->wants_coroutines)
        dump_coroutines(&subject, UINT64_MAX);
    dump_end_subject(&subject, decoder_stream_open(dump->decoder, core_access(core)));
    stack_encoder_destroy(subject.encoder);
    if (!dump->builds.builds.count)
        dump_warn(dump, "no LuaJIT was found in the core%s, so there are no Lua frames",
                  core->warnings.count ? " or in the files that could be used" : "");
}

bool dump_core(struct dump *dump, const char *path, struct core_search search)
{
    struct core_target *core = allocate(1, sizeof *core);
    char *error = core_target_open(core, path, search);
    if (!error && !core->file.threads.count && !core->remote.modules.count)
        error =
            format_text("cannot read %s: %s", path,
                        core->warnings.count ? core->warnings.items[0] : "it is damaged; take another core");
    if (error) {
        print_error("%s", error);
    } else {
        for (size_t i = 0; i < core->warnings.count; i++)
            dump_warn(dump, "%s", core->warnings.items[i]);
        dump_target(dump, core);
    }
    core_target_close(core);
    free(core);
    bool is_dumped = !error;
    free(error);
    return is_dumped;
}
