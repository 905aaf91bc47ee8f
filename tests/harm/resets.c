/* The less usual names under which libc changes SIGPROF. */
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "glibc.h"
#include "host.h"

struct old_action {
    sighandler_t handler;
    int mask, flags;
};
int old_sigvec(int number, const struct old_action *action, struct old_action *old);
__asm__(".symver old_sigvec, sigvec@" OLDEST_GLIBC);
sighandler_t bsd_signal(int number, sighandler_t handler);
int inner_sigaction(int number, const struct sigaction *action, struct sigaction *old) __asm__("__sigaction");

static void show(const char *way, long result)
{
    struct sigaction action;
    sigset_t mask;
    work(0.03);
    sigaction(SIGPROF, NULL, &action);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    printf("%s gave %ld: default %d, ignored %d, restarts %d, blocked %d\n", way, result,
           action.sa_handler == SIG_DFL, action.sa_handler == SIG_IGN, !!(action.sa_flags & SA_RESTART),
           sigismember(&mask, SIGPROF));
}

#define SHOW(call) show(#call, (long)(call))

void scenario_old_resets(void)
{
    uint64_t old[4] = {7};
    struct old_action old_action;
    SHOW(ssignal(SIGPROF, SIG_DFL));
    SHOW(siginterrupt(SIGPROF, 1));
    SHOW(bsd_signal(SIGPROF, SIG_DFL));
    SHOW(sigignore(SIGPROF));
    SHOW(syscall(SYS_rt_sigaction, SIGPROF, (uint64_t[4]){0}, old, sizeof(uint64_t)));
    SHOW(old[0]);
    SHOW(sigset(SIGPROF, SIG_HOLD));
    SHOW(sigset(SIGPROF, SIG_DFL));
    SHOW(inner_sigaction(SIGPROF, &(struct sigaction){.sa_handler = SIG_DFL}, NULL));
    SHOW(old_sigvec(SIGPROF, &(struct old_action){SIG_DFL, 0, 0}, &old_action));
    SHOW(old_action.flags);
}

void scenario_old_masks(void)
{
    uint64_t bit = 1 << (SIGPROF - 1);
    uint64_t old = 0;
    SHOW(sighold(SIGPROF));
    SHOW(sigrelse(SIGPROF));
    SHOW(sigblock((int)bit));
    SHOW(sigblock(0));
    SHOW(sigsetmask(0));
    SHOW(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &bit, NULL, sizeof bit));
    SHOW(syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &bit, &old, sizeof bit));
    SHOW(old);
    /* How programs test whether an address is readable. */
    SHOW(syscall(SYS_rt_sigprocmask, -1, 8L, NULL, sizeof bit));
}

void scenario_deep_binding(void)
{
    void *library = dlopen(host_words[2], RTLD_LAZY | RTLD_DEEPBIND);
    REQUIRE(library);
    work(0.1);
    ((void (*)(void))(uintptr_t)dlsym(library, "reset_again"))();
    work(0.1);
}
