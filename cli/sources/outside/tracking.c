#include "cli/sources/outside/tracking.h"

#include <errno.h>

#include "cli/sources/processes.h"
#include "symbolize/process/trace_refusal.h"

#define LONGEST_SEARCH_PAUSE (500 * MILLISECOND)

static void tell_thread(struct guardian *guardian, const struct tracked_thread *thread)
{
    struct thread_identity identity = {thread->process->identity, thread->identity};
    channel_put(
        &guardian->channel,
        (struct message){MESSAGE_THREAD, sizeof identity, thread->process->pid, thread->tid, monotonic_now()},
        &identity);
}

static void tell_build(struct guardian *guardian, const struct known_build *build)
{
    channel_put(&guardian->channel, (struct message){.type = MESSAGE_BUILD, .size = sizeof *build}, build);
}

void tracking_tell_builds(struct guardian *guardian, struct tracked_process *process)
{
    while (guardian->builds_told < guardian->catalog.builds.count)
        tell_build(guardian, guardian->catalog.builds.items[guardian->builds_told++]);
    if (process->walker.learnt)
        tell_build(guardian, process->walker.learnt);
    process->walker.learnt = NULL;
}

void tracking_report_refusal(struct guardian *guardian, struct tracked_process *process, pid_t tid, int error)
{
    if (process->was_refused)
        return;
    process->was_refused = true;
    char *text = trace_refusal_text(tid, error);
    channel_put(&guardian->channel,
                (struct message){MESSAGE_NOTICE, (uint32_t)strlen(text) + 1, process->pid, tid, 0}, text);
    free(text);
}

static struct tracked_thread *find_thread(struct guardian *guardian, pid_t tid)
{
    struct tracked_thread *thread;
    HASH_FIND(hh, guardian->threads, &tid, sizeof tid, thread);
    return thread;
}

static struct tracked_process *find_process(struct guardian *guardian, pid_t pid)
{
    struct tracked_process *process;
    HASH_FIND(hh, guardian->processes, &pid, sizeof pid, process);
    return process;
}

static void add_thread(struct guardian *guardian, struct tracked_process *process,
                       struct record_thread identity)
{
    struct tracked_thread *thread = allocate(1, sizeof *thread);
    *thread = (struct tracked_thread){
        .tid = (pid_t)identity.tid, .process = process, .identity = identity, .last_active = monotonic_now()};
    thread_status_init_for_stat(&thread->status, process->pid, thread->tid);
    struct thread_stat stat;
    struct thread_times times;
    if (!thread_status_stat(&thread->status, &stat) || stat.state == 'Z' || stat.is_kernel_worker ||
        !thread_status_times(&thread->status, &times)) {
        thread_status_deinit(&thread->status);
        free(thread);
        return;
    }
    memcpy(thread->identity.name, stat.name, sizeof stat.name);
    thread->account = (struct cpu_account){.cpu_seen = times.running, .carry = 0.5};
    thread->queue_account = (struct cpu_account){.cpu_seen = times.queued, .carry = 0.5};
    HASH_ADD(hh, guardian->threads, tid, sizeof thread->tid, thread);
    tell_thread(guardian, thread);
}

void tracking_drop_thread(struct guardian *guardian, struct tracked_thread *thread)
{
    if (thread->is_requested) {
        thread_stop_release(&guardian->stopper, thread->tid);
        guardian->request_count--;
    }
    channel_put(&guardian->channel,
                (struct message){MESSAGE_THREAD_END, 0, thread->process->pid, thread->tid, monotonic_now()},
                NULL);
    HASH_DEL(guardian->threads, thread); /* NOLINT(clang-analyzer-unix.Malloc): it cannot follow uthash */
    thread_status_deinit(&thread->status);
    free(thread->pages.items);
    late_walk_deinit(&thread->late);
    free(thread);
}

static bool process_stat(pid_t pid, struct thread_stat *out)
{
    return thread_status_stat(&(struct thread_status){.pid = pid, .tid = pid}, out);
}

static struct tracked_process *add_process(struct guardian *guardian, pid_t pid)
{
    struct thread_stat stat;
    if (!process_stat(pid, &stat))
        return NULL;
    struct tracked_process *process = allocate(1, sizeof *process);
    *process = (struct tracked_process){.pid = pid,
                                        .identity = {.birth = monotonic_now(), .pid = (uint32_t)pid},
                                        .start_time = stat.start_time};
    process_walker_init(&process->walker, pid, &guardian->catalog);
    HASH_ADD(hh, guardian->processes, pid, sizeof pid, process);
    return process;
}

static void end_program(struct guardian *guardian, struct tracked_process *process)
{
    struct tracked_thread *thread, *next;
    HASH_ITER (hh, guardian->threads, thread, next)
        if (thread->process == process)
            tracking_drop_thread(guardian, thread);
    channel_put(&guardian->channel, (struct message){.type = MESSAGE_PROCESS_END, .pid = process->pid}, NULL);
}

static void drop_process(struct guardian *guardian, struct tracked_process *process)
{
    end_program(guardian, process);
    HASH_DEL(guardian->processes, process); /* NOLINT(clang-analyzer-unix.Malloc): it cannot follow uthash */
    process_walker_deinit(&process->walker);
    free(process);
}

/* After exec it is a new program, which may have no Lua. */
static void start_anew(struct guardian *guardian, struct tracked_process *process)
{
    end_program(guardian, process);
    process_walker_deinit(&process->walker);
    process_walker_init(&process->walker, process->pid, &guardian->catalog);
    process->identity.birth = monotonic_now();
    process->identity.command[0] = 0;
    process->has_lua = false;
    process->next_search = process->cpu_seen = process->stack_start = 0;
}

/* A program usually loads Lua at its start, so search less often as it ages. */
static void search_for_lua(struct guardian *guardian, struct tracked_process *process)
{
    struct thread_stat stat;
    process->stack_start = process_stat(process->pid, &stat) ? stat.stack_start : 0;
    if (!process_walker_refresh(&process->walker) && (errno == EPERM || errno == EACCES) &&
        process_runs(process->pid))
        tracking_report_refusal(guardian, process, process->pid, EPERM);
    tracking_tell_builds(guardian, process);
    process->has_lua = process_walker_has_lua(&process->walker);
    uint64_t now = monotonic_now();
    uint64_t pause = (now - process->identity.birth) / 4;
    process->next_search = now + (pause < LONGEST_SEARCH_PAUSE ? pause : LONGEST_SEARCH_PAUSE);
}

/* A server rewrites its command line soon after it forks. */
static void update_command(struct guardian *guardian, struct tracked_process *process)
{
    char *command = process_command(process->pid);
    if (*command && strncmp(command, process->identity.command, PROCESS_MAX_COMMAND - 1) != 0) {
        (void)snprintf(process->identity.command, PROCESS_MAX_COMMAND, "%s", command);
        process->identity.parent = (uint32_t)process_parent(process->pid);
        const struct tracked_thread *thread = find_thread(guardian, process->pid);
        if (thread)
            tell_thread(guardian, thread);
    }
    free(command);
}

static void add_new_threads(struct guardian *guardian, struct tracked_process *process, const pid_list *tids)
{
    if (!process->identity.command[0] || monotonic_now() < process->identity.birth + SECOND)
        update_command(guardian, process);
    for (size_t i = 0; i < tids->count; i++)
        if (!find_thread(guardian, tids->items[i]))
            add_thread(guardian, process,
                       (struct record_thread){.birth = monotonic_now(), .tid = (uint32_t)tids->items[i]});
}

static void add_children(struct guardian *guardian, pid_t parent, const pid_list *tids)
{
    pid_list children = process_children(parent, tids);
    for (size_t i = 0; i < children.count; i++)
        if (children.items[i] != getpid() && !find_process(guardian, children.items[i]) &&
            process_runs(children.items[i]))
            add_process(guardian, children.items[i]);
    free(children.items);
}

void tracking_scan(struct guardian *guardian, void (*before_long_work)(struct guardian *guardian))
{
    pid_t root = guardian->plan.root;
    /* The recorder's other threads run its own commands. */
    if (guardian->plan.only_descendants)
        add_children(guardian, root, &(pid_list){&root, 1, 1});
    else if (root && !guardian->processes && !guardian->has_begun)
        add_process(guardian, root);
    guardian->has_begun = true;

    /* New processes join the end of the list, so this pass meets them too. */
    for (struct tracked_process *process = guardian->processes, *next; process; process = next) {
        struct thread_stat stat;
        if (!process_stat(process->pid, &stat) || stat.start_time != process->start_time ||
            (stat.state == 'Z' && !process_runs(process->pid))) {
            next = process->hh.next;
            drop_process(guardian, process);
            continue;
        }
        if (root && !process->has_lua && stat.stack_start != process->stack_start)
            start_anew(guardian, process);
        if (root && !process->has_lua && monotonic_now() >= process->next_search) {
            before_long_work(guardian);
            search_for_lua(guardian, process);
        }
        pid_list tids = root ? process_threads(process->pid) : (pid_list){0};
        if (root && process->has_lua)
            add_new_threads(guardian, process, &tids);
        add_children(guardian, process->pid, &tids);
        free(tids.items);
        next = process->hh.next;
    }
}

void tracking_watch(struct guardian *guardian, const struct thread_identity *identity)
{
    struct tracked_process *process = find_process(guardian, (pid_t)identity->process.pid);
    if (process && process->identity.birth != identity->process.birth)
        start_anew(guardian, process);
    process = process ? process : add_process(guardian, (pid_t)identity->process.pid);
    if (!process || process->was_refused || find_thread(guardian, (pid_t)identity->thread.tid))
        return;
    process->identity = identity->process;
    if (!process->has_lua && monotonic_now() >= process->next_search)
        search_for_lua(guardian, process);
    if (process->has_lua)
        add_thread(guardian, process, identity->thread);
}

bool tracking_update(struct guardian *guardian, struct tracked_thread *thread, struct thread_stat *out)
{
    struct tracked_process *process = thread->process;
    if (!thread_status_stat(&thread->status, out) || out->state == 'Z' || out->state == 'X') {
        tracking_drop_thread(guardian, thread);
        return false;
    }
    /* It reads as 0 while the process ends, or may not be read. */
    if (out->stack_start && process->stack_start && out->stack_start != process->stack_start) {
        start_anew(guardian, process);
        return false;
    }
    if (strcmp(out->name, thread->identity.name) != 0) {
        memcpy(thread->identity.name, out->name, sizeof out->name);
        tell_thread(guardian, thread);
    }
    return true;
}
