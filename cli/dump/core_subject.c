/* Dumps the process in a core file. */
#include "cli/dump/subjects.h"

#include "cli/dump/coroutine_groups.h"
#include "cli/terminal/message.h"
#include "symbolize/core/core_access.h"
#include "symbolize/vm/thread_frames.h"

/* Where the VM has noted its innermost frame, or 0: the interpreter keeps that in a register. */
static vm_address noted_base(struct reader *reader, const struct found_vm *vm, vm_address thread)
{
    const struct vm_layout *layout = vm->build->layout;
    enum vm_state state = declared_state(
        reader,
        &(struct activation){.build = vm->build, .layout = layout, .thread = thread, .global = vm->global});
    if (state == VM_STATE_TRACE && layout->has_jit)
        return read_ref(reader, layout, member(vm->global, layout->global.jit_base));
    return state == VM_STATE_C ? read_u64(reader, member(thread, layout->thread.base)) : 0;
}

/* A thread's own stack is among the last things in a core, and so the first to be cut off. The Lua stack is
 * in the heap, and its C frame tells which thread ran it. */
static void add_lua_frames_from_heap(struct dump_subject *subject, const struct core_file *file,
                                     vm_address stack_pointer)
{
    struct stack *stack = &subject->encoder->stack;
    struct reader *reader = subject->heap;
    for (const struct found_vm *vm = subject->vms.items;
         !stack->build && vm < subject->vms.items + subject->vms.count; vm++) {
        const struct vm_layout *layout = vm->build->layout;
        vm_address thread = read_ref(reader, layout, member(vm->global, layout->global.current_thread));
        vm_address c_frame = read_u64(reader, member(thread, layout->thread.c_frame)),
                   base = noted_base(reader, vm, thread);
        if (!base || c_frame < stack_pointer ||
            core_segment_at(file, c_frame) != core_segment_at(file, stack_pointer))
            continue;
        struct thread_frames frames = thread_frames_from(
            reader, layout, thread, read_ref(reader, layout, member(thread, layout->thread.stack)), base);
        stack->build = vm->build;
        stack->global = vm->global;
        stack->thread = stack->threads[stack->thread_count++] = thread;
        stack->state = declared_state(
            reader, &(struct activation){
                        .build = vm->build, .layout = layout, .thread = thread, .global = vm->global});
        for (;
             stack->count < STACK_MAX_FRAMES - 1 && thread_frames_next(&frames, &stack->frames[stack->count]);
             stack->count++)
            stack->frame_builds[stack->count] = (uint8_t)(vm->build - subject->remote->target.builds);
        stack->frames[stack->count++] =
            (struct frame){.kind = FRAME_UNKNOWN, .position = UNKNOWN_UNREADABLE_STACK};
    }
}

static void add_thread(struct dump_subject *subject, const struct core_file *file,
                       const struct core_thread *thread)
{
    vm_address stack_pointer = thread->registers.value[REGISTER_SP];
    *ARRAY_PUSH(subject->busy.pointers) = stack_pointer;
    dump_walk(subject, &thread->registers);
    if (core_segment_at(file, stack_pointer) && !core_bytes(file, stack_pointer, 1) &&
        subject->encoder->stack.count < STACK_MAX_FRAMES)
        add_lua_frames_from_heap(subject, file, stack_pointer);
    json_t *row = dump_add_thread(subject, thread->tid);
    json_object_set_new(row, "name", json_null());
    json_object_set_new(row, "status",
                        file->signal && thread == file->threads.items ? json_string("got the signal")
                                                                      : json_null());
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
    if (!error && !core->file.threads.count)
        error =
            format_text("%s has no threads: %s", path,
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
