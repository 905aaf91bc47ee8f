#include "cli/heap/process_look.h"

#include <errno.h>

#include "base/clock.h"
#include "cli/report/amounts.h"
#include "cli/sources/processes.h"
#include "symbolize/heap/snapshot.h"
#include "symbolize/heap/table_resize.h"
#include "symbolize/process/free_memory.h"
#include "symbolize/process/process_access.h"
#include "symbolize/process/process_hold.h"
#include "symbolize/process/process_target.h"
#include "symbolize/process/trace_refusal.h"
#include "symbolize/vm/live_reader.h"
#include "symbolize/vm/process_vms.h"

enum {
    MEGABYTE = 1 << 20,
    /* A stop inside the allocator can catch a table without its array. That is rare and brief, so retry. */
    MAX_TRIES = 3
};

struct subject {
    struct look *look;
    const struct vm_ending *ending; /* NULL for a running process */
    struct process_target process;
    struct live_reader live;
    found_vm_list vms;
    struct heap_sources sources;
    struct snapshot snapshot;
    uint64_t heap_bytes;
    bool copies_all; /* else only the pages that objects lie in */
};

static uint64_t status_bytes(pid_t pid, const char *name)
{
    return thread_status_number(pid, name, 10) * 1024;
}

static void find_vms(struct subject *subject)
{
    struct reader *reader = &subject->live.reader;
    const struct target *target = &subject->process.remote.target;
    vm_address state = subject->ending ? subject->ending->state : 0;
    bool has_builds = false;
    for (const struct vm_build *build = target->builds; build < target->builds + TARGET_MAX_VM_BUILDS;
         build++) {
        has_builds |= build->interpreter_start != 0;
        if (build->interpreter_start && state)
            vm_list_add(&subject->vms, reader, build, thread_global(reader, build->layout, state));
    }
    if (state || !has_builds)
        return;
    struct vm_sweep sweep = {0};
    vm_sweep_begin(&sweep, subject->process.memory.pid);
    vm_sweep_continue(&sweep, reader, target, UINT64_MAX, &subject->vms);
    vm_sweep_end(&sweep);
}

static void measure(struct subject *subject)
{
    struct look *look = subject->look;
    pid_t pid = subject->process.memory.pid;
    uint64_t anonymous = status_bytes(pid, "RssAnon:");
    look->private_bytes =
        (anonymous ? anonymous : status_bytes(pid, "VmRSS:")) + status_bytes(pid, "VmSwap:");
    look->shared_bytes = status_bytes(pid, "RssShmem:");
    subject->heap_bytes = 0;
    reader_forget(&subject->live.reader);
    for (size_t i = 0; i < subject->vms.count; i++) {
        struct heap_layout layout;
        heap_layout_init(&layout, subject->vms.items[i].build->layout);
        subject->heap_bytes +=
            global_allocated_bytes(&subject->live.reader, &layout, subject->vms.items[i].global);
    }
}

/* Copying everything is several times faster per byte than finding the objects' pages. Finding them wins only
 * if most of the memory is not Lua's, or if the page tables are vast, as under a sanitizer. */
static char *prepare_snapshot(struct subject *subject)
{
    uint64_t heap = subject->heap_bytes, all = subject->look->private_bytes, available = free_memory();
    uint64_t for_analysis = heap / 2 + 16 * MEGABYTE,
             for_objects = heap + heap / 4 < all ? heap + heap / 4 : all;
    subject->copies_all =
        all < 3 * heap + 32 * MEGABYTE && all + for_analysis < available &&
        status_bytes(subject->process.memory.pid, "VmData:") < 32 * heap + UINT64_C(4096) * MEGABYTE;
    uint64_t size = (subject->copies_all ? all + all / 64 : for_objects) + MEGABYTE;
    if (size + for_analysis > available)
        return format_text(
            "a look at this heap of %s takes %s of memory, and only %s is free, so the process "
            "was not stopped: free some, or take a core with gcore and use --core elsewhere",
            format_bytes(heap).text, format_bytes(size + for_analysis).text, format_bytes(available).text);
    /* Test-allocate the memory for the analysis, so that an address-space limit fails before the
     * process is stopped. */
    void *room = malloc(for_analysis);
    bool has_room = snapshot_init(&subject->snapshot, &subject->process.memory, size) && room;
    free(room);
    if (has_room)
        return NULL;
    snapshot_deinit(&subject->snapshot);
    return format_text(
        "a look at this heap of %s takes %s of memory, which ljprof may not have, so the process "
        "was not stopped: raise the limit (ulimit -v)",
        format_bytes(heap).text, format_bytes(size + for_analysis).text);
}

static void copy_objects(struct subject *subject, const struct found_vm *vm)
{
    struct vm_heap heap;
    struct reader *reader = &subject->snapshot.reader;
    if (!vm_is_open(reader, vm->build, vm->global) ||
        !vm_heap_init(&heap, reader, vm->build->layout, vm->global,
                      subject->look->private_bytes + subject->heap_bytes))
        return;
    const struct look *look = subject->look;
    heap.words = (struct thread_words){look->registers.items, look->stack_words.items, look->registers.count,
                                       look->stack_words.count};
    struct heap_census *census = allocate(1, sizeof *census);
    census->heap = &heap;
    census->reads_ahead = true;
    heap_census_take(census);
    find_table_resize(census);
    heap_census_deinit(census);
    free(census);
}

static void copy(struct subject *subject)
{
    if (subject->copies_all) {
        snapshot_copy_all(&subject->snapshot);
        return;
    }
    subject->snapshot.copies_on_demand = true;
    for (size_t i = 0; i < subject->vms.count; i++)
        copy_objects(subject, &subject->vms.items[i]);
    subject->snapshot.copies_on_demand = false;
}

/* Sets `stood_still` to whether no thread ran meanwhile. */
static char *hold_and_copy(struct subject *subject, enum hold_manner manner, bool *stood_still)
{
    struct look *look = subject->look;
    reader_forget(&subject->live.reader);
    if (subject->ending) {
        uint64_t start = monotonic_now();
        look_add_thread(look, &subject->live.reader, &subject->ending->registers);
        copy(subject);
        look->held_nanoseconds += monotonic_now() - start;
        *stood_still = true;
        return NULL;
    }
    struct process_hold hold;
    char *refusal = NULL;
    if (!process_hold_begin(&hold, look->pid, 0, manner, 60 * SECOND, &refusal))
        return refusal;
    for (size_t i = 0; i < hold.threads.count; i++)
        look_add_thread(look, &subject->live.reader, &hold.threads.items[i].registers);
    copy(subject);
    *stood_still = process_hold_end(&hold);
    look->held_nanoseconds += hold.nanoseconds;
    free(hold.threads.items);
    return NULL;
}

static char *take_look(struct subject *subject)
{
    struct look *look = subject->look;
    enum hold_manner manner = HOLD_GENTLY;
    int64_t missed_before = 0;
    for (int tries = 1;; tries++) {
        bool stood_still = false, is_last = tries == MAX_TRIES || subject->ending;
        look_restart(look);
        char *error = prepare_snapshot(subject);
        if (error)
            return error;
        error = hold_and_copy(subject, manner, &stood_still);
        look->copied_bytes += subject->snapshot.size;
        if (!error && (stood_still || is_last))
            look_at_vms(look, &subject->process.remote, &subject->vms, &subject->snapshot.reader,
                        subject->snapshot.size, &subject->sources);
        snapshot_deinit(&subject->snapshot);
        if (!error && is_last && !stood_still)
            *ARRAY_PUSH(look->warnings) = copy_text(
                "a thread could not be held while the memory was copied, so the heap may have changed "
                "meanwhile: look again");
        /* The same discrepancy twice is not transient, so another try would not help. */
        int64_t missed = look->vms.count ? heap_paths_missed_bytes(&look->vms.items[0].paths) : 0;
        if (error || is_last || (stood_still && (look_is_sound(look) || (missed && missed == missed_before))))
            return error;
        missed_before = missed;
        manner = stood_still ? manner : HOLD_FIRMLY;
        measure(subject);
    }
}

static char *look_at_subject(struct subject *subject, struct build_catalog *builds, uint64_t least_bytes)
{
    struct look *look = subject->look;
    if (!process_target_refresh(&subject->process))
        return subject->ending ? NULL : trace_refusal_text(look->pid, errno);
    remote_target_find_builds(&subject->process.remote, builds);
    find_vms(subject);
    char *name = format_text("process %d", look->pid);
    char *error = keep_readable_vms(&subject->process.remote, &subject->vms, name);
    free(name);
    if (error && subject->ending) {
        free(error);
        return NULL;
    }
    if (error)
        return error;
    measure(subject);
    if (subject->heap_bytes < least_bytes)
        return NULL;
    look->command = process_command(subject->process.memory.pid);
    if (!subject->ending)
        volunteer_for_oom_killer();
    error = take_look(subject);
    if (!error && !look->vms.count && !subject->ending)
        return format_text("process %d ended, or closed its VM, before its memory was copied: look again",
                           look->pid);
    return error;
}

static char *look_through(struct look *look, struct build_catalog *builds, pid_t tid,
                          const struct vm_ending *ending, uint64_t least_bytes)
{
    struct subject *subject = allocate(1, sizeof *subject);
    subject->look = look;
    subject->ending = ending;
    subject->sources.target = process_access(tid);
    process_target_init(&subject->process, tid);
    live_reader_init(&subject->live, &subject->process.memory);
    char *error = look_at_subject(subject, builds, least_bytes);
    live_reader_deinit(&subject->live);
    process_target_deinit(&subject->process);
    heap_sources_deinit(&subject->sources);
    free(subject->vms.items);
    free(subject);
    return error;
}

char *look_at_process(struct look *look, struct build_catalog *builds, pid_t pid)
{
    look->pid = pid;
    char *refusal = trace_refusal_check(pid);
    return refusal ? refusal : look_through(look, builds, pid, NULL, 0);
}

char *look_at_ending(struct look *look, struct build_catalog *builds, const struct vm_ending *ending,
                     uint64_t least_bytes)
{
    look->pid = ending->pid;
    return look_through(look, builds, ending->tid, ending, least_bytes);
}
