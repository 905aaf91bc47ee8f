#include "agent/sampler/guarded_reads.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/sampler/arch/context.h"
#include "agent/sampler/fault_handler.h"
#include "agent/state/allowed_calls.h"
#include "agent/state/signal_mask.h"

struct job {
    struct agent_thread *thread;
    const ucontext_t *interrupted;
    void (*function)(void *);
    void *argument;
    uint64_t host_mask;
    bool catches_faults;
};

static uint8_t *page_copies(struct agent_thread *thread)
{
    if (!thread->page_copies) {
        long pages = syscall(SYS_mmap, NULL, (size_t)READER_PAGES * READER_PAGE_SIZE, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
        thread->page_copies = pages == -1 ? NULL : (uint8_t *)pages;
    }
    return thread->page_copies;
}

/* The fallback when faults cannot be caught. If a sandbox also forbids process_vm_readv, each page is checked
 * before it is read. */
__attribute__((cold)) static void run_through_kernel(const struct job *job)
{
    struct reader *reader = &job->thread->work->walker.reader;
    bool may_copy = calls_are_allowed(CALLS_COPY);
    reader_init_self(reader, may_copy);
    if (may_copy && page_copies(job->thread))
        reader_self_copy_pages(reader, job->thread->page_copies);
    else
        note_problem(PROBLEM_READS_MAY_FAULT);
    job->function(job->argument);
    /* The call may also fail with an error, which only a copy shows. */
    if (!reader->copy_guess)
        note_problem(PROBLEM_READS_MAY_FAULT);
    reader_init_self(reader, may_copy);
}

static void run_directly(const struct job *job)
{
    struct reader *reader = &job->thread->work->walker.reader;
    if (!calls_are_allowed(CALLS_COPY))
        reader->copy_guess = NULL;
    reader_self_load_directly(reader);
    job->function(job->argument);
    reader->direct_size = 0;
}

/* On a fault, the kernel would write the signal frame at the top of the host's signal stack, over live data.
 * So disable that stack. Returning from the signal handler enables it again. */
static void run_on_own_stack(void *argument)
{
    const struct job *job = argument;
    const ucontext_t *interrupted = job->interrupted;
    stack_t hosts;
    bool may_be_foreign = !interrupted || interrupted->uc_stack.ss_sp != job->thread->signal_stack.ss_sp;
    bool is_switched_off =
        may_be_foreign && syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, &hosts) == 0;
    if (job->catches_faults)
        run_directly(job);
    else
        run_through_kernel(job);
    if (is_switched_off && !interrupted)
        syscall(SYS_sigaltstack, &hosts, NULL);
}

void guarded_reads_run(struct agent_thread *thread, const ucontext_t *interrupted, void (*function)(void *),
                       void *argument)
{
    const stack_t *stack = &thread->signal_stack;
    struct job job = {thread, interrupted, function, argument, 0, false};
    struct fault_section section;
    if (interrupted)
        job.host_mask = kernel_mask(&interrupted->uc_sigmask);
    else
        job.host_mask = change_signal_mask(SIG_SETMASK, ~UINT64_C(0));
    job.catches_faults = fault_section_begin(&section);
    /* Unless our fault handler is installed, do not unblock a signal that the host has blocked: it
     * may be pending. */
    change_signal_mask(SIG_UNBLOCK,
                       job.catches_faults ? FAULT_SIGNAL_BITS : FAULT_SIGNAL_BITS & ~job.host_mask);

    /* The caller may be on a fiber's stack, with little room. */
    if ((uintptr_t)&job - (uintptr_t)stack->ss_sp < stack->ss_size)
        run_on_own_stack(&job);
    else
        call_on_stack(&job, run_on_own_stack, (char *)stack->ss_sp + stack->ss_size);

    if (job.host_mask & FAULT_SIGNAL_BITS || fault_section_has_signals(&section))
        change_signal_mask(SIG_BLOCK, FAULT_SIGNAL_BITS);
    fault_section_end(&section);
    if (!interrupted)
        change_signal_mask(SIG_SETMASK, job.host_mask);
}
