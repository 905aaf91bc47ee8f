#include "agent/sampler/fault_handler.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/linking/arch/kernel_calls.h"
#include "agent/sampler/arch/context.h"
#include "agent/sampler/host_signal.h"
#include "agent/state/allowed_calls.h"
#include "agent/state/process.h"
#include "agent/state/signal_mask.h"
#include "inspect/memory/arch/guarded_load.h"

#ifndef BUS_MCEERR_AO /* glibc 2.17 lacks it */
#define BUS_MCEERR_AO 5
#endif

typedef void (*full_handler)(int number, siginfo_t *signal, void *context);

/* The kernel passes all three arguments to every handler. */
#define AS_PLAIN(handler) ((sighandler_t)(void (*)(void))(handler))
#define AS_FULL(handler) ((full_handler)(void (*)(void))(handler))

enum cover {
    UNCOVERED,
    BEING_COVERED,
    COVERED /* the agent's handler was installed, though something may have replaced it since */
};

struct fault_signal {
    _Atomic enum cover cover;
    /* The part of the host's action that the agent's replaces. */
    _Atomic sighandler_t host_handler;
    _Atomic unsigned long host_flags;
};

/* A reader-writer lock: fault sections and stand-ins that change an action exclude each other. */
enum {
    ONE_SECTION = 1,
    ONE_CHANGE = 1 << 20
};

static _Atomic uint32_t sections_and_changes;
static struct fault_signal fault_signals[2];
static _Thread_local struct fault_section *current_section;

static bool is_fault_signal(int number)
{
    return number == SIGSEGV || number == SIGBUS;
}

static size_t index_of(int number)
{
    return number == SIGBUS;
}

static bool swap_action(int number, const struct kernel_action *wanted, struct kernel_action *old)
{
    return kernel_call(SYS_rt_sigaction, number, (long)wanted, (long)old, sizeof wanted->mask, 0, 0) == 0;
}

static bool is_from_an_instruction(const siginfo_t *signal)
{
    return signal->si_code > 0 && !(signal->si_signo == SIGBUS && signal->si_code == BUS_MCEERR_AO);
}

/* The instruction faults again when the handler returns. The kernel also sends SI_KERNEL when it cannot write
 * a signal's frame, which does not happen again. */
static void take_default_action(siginfo_t *signal, ucontext_t *context)
{
    uint64_t bit = signal_bit(signal->si_signo);
    bool repeats = is_from_an_instruction(signal) && signal->si_code != SI_KERNEL;
    if (is_from_an_instruction(signal) && !calls_are_allowed(CALLS_ACTIONS)) {
        /* A fault whose signal is blocked takes the default action too. */
        set_kernel_mask(&context->uc_sigmask, kernel_mask(&context->uc_sigmask) | bit);
        return;
    }
    change_signal_mask(SIG_BLOCK, bit);
    swap_action(signal->si_signo, &(struct kernel_action){.handler = SIG_DFL}, NULL);
    if (!repeats)
        syscall(SYS_rt_tgsigqueueinfo, syscall(SYS_getpid), syscall(SYS_gettid), signal->si_signo, signal);
}

/* Returns the host's handler, if that is to be called. */
__attribute__((noinline)) static sighandler_t dispatch(int number, siginfo_t *signal, ucontext_t *context)
{
    struct fault_section *section = current_section;
    if (section && !is_from_an_instruction(signal)) {
        section->sent[index_of(number)] = *signal;
        return NULL;
    }
    if (is_from_an_instruction(signal) && guarded_load_recover(&context->uc_mcontext))
        return NULL;
    struct fault_signal *fault = &fault_signals[index_of(number)];
    sighandler_t handler = fault->host_flags & SA_RESETHAND && is_own_process()
                               ? atomic_exchange(&fault->host_handler, SIG_DFL)
                               : fault->host_handler;
    if (handler != SIG_DFL)
        return handler;
    take_default_action(signal, context);
    return NULL;
}

static void handle_fault(int number, siginfo_t *signal, void *context)
{
    int saved_errno = errno;
    sighandler_t handler = dispatch(number, signal, context);
    errno = saved_errno;
    if (handler)
        AS_FULL(handler)(number, signal, context);
}

/* Installs the agent's handler over the host's, and returns whether it is installed now. An ignored signal
 * stays ignored, because exec must inherit that. */
__attribute__((cold)) static bool cover(int number)
{
    struct fault_signal *fault = &fault_signals[index_of(number)];
    struct kernel_action hosts = {0}, replaced = {0};
    if (!atomic_compare_exchange_strong(&fault->cover, &(enum cover){UNCOVERED}, BEING_COVERED))
        return false;
    if (!swap_action(number, NULL, &hosts) || hosts.handler == SIG_IGN) {
        fault->cover = UNCOVERED;
        return false;
    }
    struct kernel_action own = hosts;
    own.handler = AS_PLAIN(handle_fault);
    own.flags = (hosts.flags | SA_SIGINFO) & ~(unsigned long)SA_RESETHAND;
    own.flags |= hosts.handler == SIG_DFL ? SA_ONSTACK : 0;
    add_signal_restorer(&own);
    if (hosts.handler != AS_PLAIN(handle_fault)) {
        fault->host_handler = hosts.handler;
        fault->host_flags = hosts.flags;
    }
    bool is_covered = swap_action(number, &own, &replaced);
    if (is_covered && replaced.handler != hosts.handler) {
        /* Another thread installed that action just now, bypassing libc. Put it back. */
        swap_action(number, &replaced, NULL);
        is_covered = false;
    }
    fault->cover = is_covered ? COVERED : UNCOVERED;
    return is_covered;
}

/* The host can set an action without libc, so each fault section asks the kernel which one is installed.
 * A host that saves this handler and restores it with signal() drops SA_SIGINFO, which it needs. */
static bool is_caught(int number)
{
    struct kernel_action installed = {0};
    return swap_action(number, NULL, &installed) &&
           (installed.handler == AS_PLAIN(handle_fault) ? (installed.flags & SA_SIGINFO) != 0
                                                        : cover(number));
}

bool fault_section_begin(struct fault_section *section)
{
    section->sent[0].si_signo = section->sent[1].si_signo = 0;
    current_section = section;
    section->is_counted = atomic_fetch_add(&sections_and_changes, ONE_SECTION) < ONE_CHANGE;
    if (!section->is_counted)
        atomic_fetch_sub(&sections_and_changes, ONE_SECTION);
    return section->is_counted && calls_are_allowed(CALLS_ACTIONS) && is_caught(SIGSEGV) && is_caught(SIGBUS);
}

bool fault_section_has_signals(const struct fault_section *section)
{
    return section->sent[0].si_signo || section->sent[1].si_signo;
}

void fault_section_end(struct fault_section *section)
{
    current_section = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    if (section->is_counted)
        atomic_fetch_sub(&sections_and_changes, ONE_SECTION);
    for (size_t i = 0; i < 2; i++)
        if (section->sent[i].si_signo)
            host_signal_send_again(&section->sent[i]);
}

/* A section takes microseconds, but sleep rather than spin: its thread may have a lower priority. */
static void wait_for_sections(void)
{
    uint32_t own = current_section && current_section->is_counted;
    for (uint32_t seen; (seen = sections_and_changes) % ONE_CHANGE > own;)
        syscall(SYS_futex, &sections_and_changes, FUTEX_WAIT_PRIVATE, seen,
                &(struct timespec){.tv_nsec = 50000});
}

/* The child of a vfork has its own signal actions, and must not change the parent's memory. */
void fault_handler_step_aside(int number)
{
    if (!is_fault_signal(number))
        return;
    int saved_errno = errno;
    struct fault_signal *fault = &fault_signals[index_of(number)];
    bool is_own = is_own_process();
    atomic_fetch_add(&sections_and_changes, ONE_CHANGE);
    if (is_own)
        wait_for_sections();
    struct kernel_action action = {0};
    if (fault->cover != UNCOVERED && swap_action(number, NULL, &action) &&
        action.handler == AS_PLAIN(handle_fault)) {
        action.handler = fault->host_handler;
        action.flags = fault->host_flags;
        swap_action(number, &action, NULL);
        if (is_own)
            fault->cover = UNCOVERED;
    }
    errno = saved_errno;
}

void fault_handler_allow_back(int number)
{
    if (is_fault_signal(number))
        atomic_fetch_sub(&sections_and_changes, ONE_CHANGE);
}

void fault_handler_after_fork(void)
{
    sections_and_changes = 0;
    for (size_t i = 0; i < 2; i++)
        atomic_compare_exchange_strong(&fault_signals[i].cover, &(enum cover){BEING_COVERED}, COVERED);
}
