#include "agent/lifecycle/signal_setup.h"

#include <sys/auxv.h>

#include "agent/linking/libc.h"
#include "agent/linking/next.h"
#include "agent/sampler/handler.h"
#include "agent/sampler/host_signal.h"
#include "agent/sampler/sampling.h"
#include "agent/sampler/thread_pool.h"
#include "agent/state/signal_mask.h"

/* The agent's own signals never interrupt a system call, so SA_RESTART can follow the host's action. */
void signals_install_handler(void)
{
    const struct sigaction *hosts = host_signal_action();
    bool host_handles = hosts->sa_handler != SIG_DFL && hosts->sa_handler != SIG_IGN;
    struct sigaction action = {.sa_sigaction = handle_sampling_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    action.sa_flags |= host_handles ? hosts->sa_flags & SA_RESTART : SA_RESTART;
    /* sigfillset would leave out the signals that libc uses itself. */
    memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    LIBC(sigaction)(sampling_signal(), &action, NULL);
}

void signals_take_over(void)
{
    struct sigaction installed = {0};
    LIBC(sigaction)(sampling_signal(), NULL, &installed);
    host_signal_set_action(&installed);
    signals_install_handler();
}

/* Leave any other handler installed: it may chain to the agent's, which would chain back to it. */
void signals_recover_handler(void)
{
    struct sigaction installed = {0};
    if (LIBC(sigaction)(sampling_signal(), NULL, &installed) == 0 &&
        (installed.sa_handler == SIG_DFL || installed.sa_handler == SIG_IGN)) {
        sampling_note_handler_recovered();
        signals_take_over();
        /* A timer whose signal was ignored may never fire again. */
        thread_pool_poke_others();
        if (agent_current_thread)
            timers_poke(&agent_current_thread->timers);
    }
}

/* The stack must fit two signal frames, the host's and the agent's, each with all the registers. */
static bool is_roomy(const stack_t *stack)
{
    enum {
        LEAST_FRAME = 4096,
        HANDLER_ENTRY = 8192
    };
    size_t frame = getauxval(AT_MINSIGSTKSZ);
    return !(stack->ss_flags & SS_DISABLE) &&
           stack->ss_size >= 2 * (frame > LEAST_FRAME ? frame : LEAST_FRAME) + HANDLER_ENTRY;
}

void signals_replace_small_stack(struct agent_thread *thread)
{
    stack_t installed;
    if (LIBC(sigaltstack)(NULL, &installed) != 0)
        return;
    if (is_roomy(&installed)) {
        if (installed.ss_sp != thread->signal_stack.ss_sp)
            note_problem(PROBLEM_ON_HOSTS_SIGNAL_STACK);
        return;
    }
    thread->host_signal_stack = installed;
    LIBC(sigaltstack)(&thread->signal_stack, NULL);
}

void signals_prepare_thread(struct agent_thread *thread)
{
    signals_replace_small_stack(thread);
    uint64_t mask = change_signal_mask(SIG_BLOCK, 0);
    if (mask & sampling_signal_bit()) {
        host_signal_note_blocked(thread, mask);
        change_signal_mask(SIG_UNBLOCK, sampling_signal_bit());
    }
}

bool signals_release_thread(struct agent_thread *thread)
{
    stack_t installed;
    if (thread->host_blocks_signal)
        change_signal_mask(SIG_BLOCK, sampling_signal_bit());
    if (LIBC(sigaltstack)(NULL, &installed) != 0 || installed.ss_sp != thread->signal_stack.ss_sp)
        return true;
    stack_t hosts = thread->host_signal_stack;
    return LIBC(sigaltstack)(hosts.ss_size ? &hosts : &(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0;
}

struct signals_before_exec signals_hand_over(void)
{
    struct agent_thread *thread = agent_current_thread;
    struct signals_before_exec saved = {change_signal_mask(SIG_BLOCK, sampling_signal_bit()),
                                        host_signal_action()->sa_handler == SIG_IGN};
    if (thread)
        host_signal_discard_own(thread);
    if (saved.is_ignored)
        LIBC(sigaction)(sampling_signal(), host_signal_action(), NULL);
    if (!thread || !host_signal_is_blocked(thread, saved.mask))
        change_signal_mask(SIG_SETMASK, saved.mask);
    return saved;
}

void signals_take_back(struct signals_before_exec saved)
{
    if (saved.is_ignored)
        signals_install_handler();
    change_signal_mask(SIG_SETMASK, saved.mask);
}
