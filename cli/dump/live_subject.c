/* Dumps running processes. Each is held only while its threads' stacks are copied. */
#include "cli/dump/subjects.h"

#include "base/clock.h"
#include "cli/dump/coroutine_groups.h"
#include "cli/sources/processes.h"
#include "cli/sources/walking/process_walker.h"
#include "cli/terminal/message.h"
#include "symbolize/process/process_access.h"
#include "symbolize/process/process_hold.h"
#include "symbolize/process/procfs.h"
#include "symbolize/process/trace_refusal.h"
#include "symbolize/vm/live_reader.h"
#include "symbolize/vm/process_vms.h"

#include <errno.h>
#include <unistd.h>

#define LONGEST_HOLD SECOND
/* For all the processes together, and at least for each. */
#define SEARCH_TIME (500 * MILLISECOND)
#define LEAST_SEARCH_TIME (40 * MILLISECOND)

enum {
    GENTLE_TRIES = 3
};

static const char *status_of(char letter)
{
    switch (letter) {
    case 'R':
        return "running";
    case 'D':
        return "waiting for a device";
    case 'T':
    case 't':
        return "stopped";
    default:
        return "sleeping";
    }
}

static json_t *thread_name(pid_t tid)
{
    char name[64] = "";
    FILE *file = process_file_open(tid, "comm");
    if (file && fgets(name, sizeof name, file))
        name[strcspn(name, "\n")] = '\0';
    if (file)
        fclose(file);
    return json_text(name);
}

static void add_thread(struct dump_subject *subject, const struct held_thread *thread)
{
    struct stack *stack = &subject->encoder->stack;
    if (thread->state == NOT_HELD) {
        memset(stack, 0, offsetof(struct stack, frames));
        stack->state = VM_STATE_HOST;
        stack->frames[stack->count++] = (struct frame){.kind = FRAME_MARKER, .position = MARKER_KERNEL};
        dump_warn(subject->dump, "thread %d did not stop in time, so its stack is missing: try again",
                  thread->tid);
    } else {
        dump_walk(subject, &thread->registers);
    }
    json_t *row = dump_add_thread(subject, thread->tid);
    json_object_set_new(row, "name", thread_name(thread->tid));
    json_object_set_new(row, "status", json_string(status_of(thread->state_letter)));
}

/* Returns NULL, or an error message. A gentle hold does not stop sleeping threads, so one may wake and
 * force a retry. */
static char *add_threads(struct dump_subject *subject, struct process_memory *memory)
{
    for (int try = 0; try <= GENTLE_TRIES; try++) {
        struct process_hold hold;
        char *refusal;
        dump_drop_stacks(subject);
        if (!process_hold_begin(&hold, memory->pid, 0, try < GENTLE_TRIES ? HOLD_GENTLY : HOLD_FIRMLY,
                                LONGEST_HOLD, &refusal))
            return refusal;
        process_memory_forget(memory);
        for (size_t i = 0; i < hold.threads.count; i++)
            add_thread(subject, &hold.threads.items[i]);
        bool is_consistent = process_hold_end(&hold);
        json_object_set_new(subject->row, "held_ms", json_real((double)hold.nanoseconds / 1e6));
        free(hold.threads.items);
        if (is_consistent)
            return NULL;
    }
    dump_warn(subject->dump, "process %d ran while it was read, so its stacks may be wrong: try again",
              memory->pid);
    return NULL;
}

static void search_process(struct dump_subject *subject, uint64_t time)
{
    uint64_t start = monotonic_now();
    struct vm_sweep sweep = {0};
    const struct target *target = &subject->remote->target;
    vm_sweep_begin(&sweep, subject->busy.pid);
    bool is_whole = vm_sweep_continue(&sweep, subject->heap, target, start + time / 3, &subject->vms) ||
                    (!subject->vms.count &&
                     vm_sweep_continue(&sweep, subject->heap, target, start + time, &subject->vms));
    vm_sweep_end(&sweep);
    if (!is_whole && (!subject->vms.count || subject->dump->wants_coroutines))
        dump_warn(subject->dump, "an idle VM may be missing: there was too much memory to search in time. "
                                 "To find them all, take a core with gcore and use --core");
    if (subject->dump->wants_coroutines)
        dump_coroutines(subject, start + time);
}

/* Returns NULL, or an error message. */
static char *dump_process(struct dump *dump, struct process_walker *walker, uint64_t search_time)
{
    struct process_memory *memory = &walker->process.memory;
    struct live_reader heap;
    live_reader_init(&heap, memory);
    memory->page_limit = 0;
    struct dump_subject subject = {dump, &walker->process.remote, walker->encoder, &heap.reader,
                                   .busy.pid = memory->pid};
    char *command = process_command(memory->pid);
    dump_begin_subject(&subject, memory->pid, command);
    free(command);
    char *refusal = add_threads(&subject, memory);
    if (!refusal && subject.remote->target.builds[0].interpreter_start)
        search_process(&subject, search_time);
    dump_end_subject(&subject, decoder_stream_open(dump->decoder, process_access(memory->pid)));
    live_reader_deinit(&heap);
    return refusal;
}

/* Returns false if it is the one that was asked for, and cannot be dumped. */
static bool dump_member(struct dump *dump, pid_t pid, bool is_asked_for, uint64_t search_time)
{
    struct process_walker walker;
    process_walker_init(&walker, pid, &dump->builds);
    char *refusal = NULL;
    if (!process_walker_refresh(&walker))
        refusal = trace_refusal_text(pid, errno);
    else if (is_asked_for || process_walker_has_lua(&walker))
        refusal = dump_process(dump, &walker, search_time);
    process_walker_deinit(&walker);
    if (refusal && is_asked_for)
        print_error("%s", refusal);
    else if (refusal && process_runs(pid))
        dump_warn(dump, "%s", refusal);
    bool has_failed = refusal && is_asked_for;
    free(refusal);
    return !has_failed;
}

bool dump_processes(struct dump *dump, pid_t pid)
{
    pid_list family = process_family(pid);
    uint64_t time = SEARCH_TIME / (family.count ? family.count : 1);
    time = time > LEAST_SEARCH_TIME ? time : LEAST_SEARCH_TIME;
    bool is_dumped = dump_member(dump, pid, true, time);
    for (size_t i = 1; is_dumped && i < family.count; i++)
        if (family.items[i] != getpid())
            dump_member(dump, family.items[i], false, time);
    free(family.items);
    if (is_dumped && !dump->builds.builds.count)
        dump_warn(dump, "no LuaJIT was found in process %d or its descendants: check the pid", pid);
    return is_dumped;
}
