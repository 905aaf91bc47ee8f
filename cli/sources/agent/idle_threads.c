#include "cli/sources/agent/idle_threads.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/sources/processes.h"
#include "contract/process_listing.h"
#include "symbolize/process/process_memory.h"

enum {
    MOST_THREADS = 65536
};

#define READ_MEMBER(memory, address, type, member, out)                                                      \
    reader_copy(&(memory)->reader, (address) + offsetof(type, member), (out), sizeof *(out))

static bool follows(struct process_memory *memory, vm_address listing, const struct session *session)
{
    vm_address followed = 0;
    uint64_t cookie = 0;
    return READ_MEMBER(memory, listing, struct process_listing, session, &followed) &&
           READ_MEMBER(memory, followed, struct session, cookie, &cookie) && cookie == session->cookie;
}

static void read_name(pid_t pid, struct record_thread *thread)
{
    char *path = format_text("/proc/%d/task/%u/comm", pid, thread->tid);
    FILE *file = fopen(path, "re");
    if (!file || !fgets(thread->name, sizeof thread->name, file))
        thread->name[0] = '\0';
    thread->name[strcspn(thread->name, "\n")] = '\0';
    if (file)
        (void)fclose(file);
    free(path);
}

static void visit_process(struct process_memory *memory, vm_address listing, thread_visitor *visit,
                          void *context)
{
    struct record_process process;
    vm_address next = 0;
    if (!READ_MEMBER(memory, listing, struct process_listing, identity, &process) ||
        !READ_MEMBER(memory, listing, struct process_listing, threads, &next) ||
        process.pid != (uint32_t)memory->pid)
        return;
    process.command[PROCESS_MAX_COMMAND - 1] = '\0';
    for (int i = 0; next && i < MOST_THREADS; i++) {
        pid_t tid = 0;
        struct record_thread thread;
        if (!READ_MEMBER(memory, next, struct thread_listing, tid, &tid) ||
            !READ_MEMBER(memory, next, struct thread_listing, identity, &thread) ||
            !READ_MEMBER(memory, next, struct thread_listing, next, &next))
            return;
        if (tid && (uint32_t)tid == thread.tid) {
            read_name(memory->pid, &thread);
            visit(context, &process, &thread);
        }
    }
}

void visit_agent_threads(const struct session *session, pid_t root, thread_visitor *visit, void *context)
{
    pid_list family = process_family(root);
    for (size_t i = 0; i < family.count; i++) {
        struct process_memory memory;
        process_memory_init(&memory, family.items[i]);
        vm_address start = process_agent_start(memory.pid);
        if (start && follows(&memory, start + session->listing_offset, session))
            visit_process(&memory, start + session->listing_offset, visit, context);
        process_memory_deinit(&memory);
    }
    free(family.items);
}
