/* Every name under which libc sets a signal's action. Inside libc they call each other directly, so each
 * needs a stand-in. The host reads back what it set. */
#include "agent/interpose/signal_actions.h"

#include "agent/lifecycle/life.h"
#include "agent/lifecycle/signal_setup.h"
#include "agent/linking/next.h"
#include "agent/sampler/fault_handler.h"
#include "agent/sampler/handler.h"
#include "agent/sampler/host_signal.h"
#include "agent/state/signal_mask.h"

/* The signals for which siginterrupt has turned restarting off. */
static _Atomic uint64_t interrupting;

bool is_kept_by_agent(int number)
{
    return number == sampling_signal() && life_is_awake();
}

void change_action(int number, const struct sigaction *action, struct sigaction *old)
{
    (void)number;
    struct sigaction previous = *host_signal_action();
    /* A host that read the action without going through libc may pass the agent's own handler back. */
    if (action && action->sa_sigaction != handle_sampling_signal)
        host_signal_set_action(action);
    if (action)
        signals_install_handler();
    if (old)
        *old = previous;
}

static int set_action(__typeof__(&sigaction) next, int number, const struct sigaction *action,
                      struct sigaction *old)
{
    if (is_kept_by_agent(number)) {
        change_action(number, action, old);
        return 0;
    }
    int result = WITH_HOSTS_FAULT_ACTION(number, next(number, action, old));
    if (result == 0 && old && old->sa_sigaction == handle_sampling_signal)
        *old = *host_signal_action(); /* in the child of a vfork */
    return result;
}

int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    return set_action(NEXT(sigaction), number, action, old);
}

int __sigaction(int number, const struct sigaction *action, struct sigaction *old) /* NOLINT: libc's name */
{
    return set_action(NEXT(__sigaction), number, action, old);
}

static sighandler_t change_handler(int number, sighandler_t handler, unsigned flags)
{
    struct sigaction old;
    change_action(number, &(struct sigaction){.sa_handler = handler, .sa_flags = (int)flags}, &old);
    return old.sa_handler;
}

static sighandler_t set_lasting_handler(__typeof__(&signal) next, int number, sighandler_t handler)
{
    if (handler == SIG_ERR || !is_kept_by_agent(number))
        return WITH_HOSTS_FAULT_ACTION(number, next(number, handler));
    return change_handler(number, handler, interrupting & signal_bit(number) ? 0 : SA_RESTART);
}

sighandler_t signal(int number, sighandler_t handler)
{
    return set_lasting_handler(NEXT(signal), number, handler);
}

sighandler_t bsd_signal(int number, sighandler_t handler)
{
    return set_lasting_handler(NEXT(bsd_signal), number, handler);
}

sighandler_t ssignal(int number, sighandler_t handler)
{
    return set_lasting_handler(NEXT(ssignal), number, handler);
}

sighandler_t sysv_signal(int number, sighandler_t handler)
{
    if (handler == SIG_ERR || !is_kept_by_agent(number))
        return WITH_HOSTS_FAULT_ACTION(number, NEXT(sysv_signal)(number, handler));
    return change_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}

/* What signal() becomes in strict ISO C. */
sighandler_t __sysv_signal(int number, sighandler_t handler) /* NOLINT: libc's name */
{
    return sysv_signal(number, handler);
}

int sigignore(int number)
{
    if (!is_kept_by_agent(number))
        return WITH_HOSTS_FAULT_ACTION(number, NEXT(sigignore)(number));
    change_handler(number, SIG_IGN, 0);
    return 0;
}

sighandler_t sigset(int number, sighandler_t handler)
{
    if (handler == SIG_ERR || !is_kept_by_agent(number))
        return WITH_HOSTS_FAULT_ACTION(number, NEXT(sigset)(number, handler));
    struct sigaction old;
    change_action(number, handler == SIG_HOLD ? NULL : &(struct sigaction){.sa_handler = handler}, &old);
    sigset_t one;
    sigset_t old_mask;
    sigemptyset(&one);
    sigaddset(&one, number);
    pthread_sigmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &one, &old_mask);
    return sigismember(&old_mask, number) ? SIG_HOLD : old.sa_handler;
}

int siginterrupt(int number, int interrupts)
{
    if (!is_kept_by_agent(number))
        return WITH_HOSTS_FAULT_ACTION(number, NEXT(siginterrupt)(number, interrupts));
    struct sigaction action;
    change_action(number, NULL, &action);
    if (interrupts) {
        interrupting |= signal_bit(number);
        action.sa_flags &= ~SA_RESTART;
    } else {
        interrupting &= ~signal_bit(number);
        action.sa_flags |= SA_RESTART;
    }
    change_action(number, &action, NULL);
    return 0;
}

/* Only programs that were linked before glibc 2.21 have this one. libc offers it to no newer caller, the
 * agent included, so it is rebuilt here for every signal. */
int sigvec(int number, const struct sigvec *vector, struct sigvec *old_vector)
{
    enum {
        ON_STACK = 1,
        INTERRUPTS = 2,
        RESETS = 4
    };
    struct sigaction action = {0};
    struct sigaction old;
    if (vector) {
        action.sa_handler = vector->sv_handler;
        set_kernel_mask(&action.sa_mask, (unsigned)vector->sv_mask);
        action.sa_flags = (int)((vector->sv_flags & ON_STACK ? SA_ONSTACK : 0U) |
                                (vector->sv_flags & INTERRUPTS ? 0U : SA_RESTART) |
                                (vector->sv_flags & RESETS ? SA_RESETHAND : 0U));
    }
    if (sigaction(number, vector ? &action : NULL, &old) != 0)
        return -1;
    unsigned flags = (unsigned)old.sa_flags;
    if (old_vector)
        *old_vector =
            (struct sigvec){old.sa_handler, (int)kernel_mask(&old.sa_mask),
                            (flags & SA_ONSTACK ? ON_STACK : 0) | (flags & SA_RESTART ? 0 : INTERRUPTS) |
                                (flags & SA_RESETHAND ? RESETS : 0)};
    return 0;
}
