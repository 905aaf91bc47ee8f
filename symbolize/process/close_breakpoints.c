#include "symbolize/process/close_breakpoints.h"

#include <errno.h>
#include <sys/ptrace.h>

#include "symbolize/process/arch/breakpoint.h"
#include "symbolize/process/process_target.h"

static bool read_code(pid_t tid, vm_address address, long *word)
{
    errno = 0;
    *word = ptrace(PTRACE_PEEKTEXT, tid, address, NULL);
    return errno == 0;
}

void breakpoint_insert(const struct breakpoint *breakpoint, pid_t tid)
{
    long word;
    if (read_code(tid, breakpoint->address, &word))
        ptrace(PTRACE_POKETEXT, tid, breakpoint->address, code_with_breakpoint(word));
}

void breakpoint_remove(const struct breakpoint *breakpoint, pid_t tid)
{
    long word;
    if (read_code(tid, breakpoint->address, &word) && word == code_with_breakpoint(word))
        ptrace(PTRACE_POKETEXT, tid, breakpoint->address,
               code_without_breakpoint(word, breakpoint->original));
}

const struct breakpoint *breakpoint_at(const struct close_breakpoints *breakpoints, vm_address address)
{
    for (size_t i = 0; i < breakpoints->set.count; i++)
        if (breakpoints->set.items[i].address == address)
            return &breakpoints->set.items[i];
    return NULL;
}

bool has_close_breakpoint(const struct close_breakpoints *breakpoints)
{
    for (size_t i = 0; i < breakpoints->set.count; i++)
        if (breakpoints->set.items[i].is_close)
            return true;
    return false;
}

static void keep_or_set(struct close_breakpoints *now, const struct close_breakpoints *before, pid_t tid,
                        struct breakpoint wanted)
{
    if (!wanted.address || !read_code(tid, wanted.address, &wanted.original))
        return;
    const struct breakpoint *known = breakpoint_at(before, wanted.address);
    if (wanted.original != code_with_breakpoint(wanted.original))
        breakpoint_insert(&wanted, tid);
    else if (known)
        wanted.original = known->original;
    else
        return;
    *ARRAY_PUSH(now->set) = wanted;
}

void close_breakpoints_update(struct close_breakpoints *breakpoints, pid_t tid)
{
    struct process_target *process = allocate(1, sizeof *process);
    process_target_init(process, tid);
    if (process_target_refresh(process)) {
        struct close_breakpoints now = {0};
        for (size_t i = 0; i < process->remote.modules.count; i++) {
            const struct remote_module *module = &process->remote.modules.items[i];
            vm_address loader = remote_module_symbol(&process->remote, module, "_dl_debug_state");
            vm_address close = remote_module_symbol(&process->remote, module, "lua_close");
            keep_or_set(&now, breakpoints, tid, (struct breakpoint){.address = loader});
            keep_or_set(&now, breakpoints, tid, (struct breakpoint){.address = close, .is_close = true});
        }
        free(breakpoints->set.items);
        *breakpoints = now;
    }
    process_target_deinit(process);
    free(process);
}
