#include <errno.h>
#include <linux/auxvec.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <unistd.h>

#include "host.h"

static volatile sig_atomic_t handled, handled_elsewhere;

static bool is_blocked(int number)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, number);
}

static sigset_t block_all(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    return all;
}

static void *work_in_thread(void *unused)
{
    printf("a new thread blocks it: %d\n", is_blocked(SIGPROF));
    call_for(new_vm(), "work", 0.2);
    return unused;
}

void scenario_blocked_signal(void)
{
    sigset_t all = block_all();
    int signals = signalfd(-1, &all, SFD_NONBLOCK);
    pthread_join(start_thread(work_in_thread, NULL, 0), NULL);
    work(0.1);
    sigset_t set;
    sigpending(&set);
    struct signalfd_siginfo signal;
    printf("blocked %d, pending %d, read %zd\n", is_blocked(SIGPROF), sigismember(&set, SIGPROF),
           read(signals, &signal, sizeof signal));
    sigemptyset(&set);
    printf("ppoll %d\n", ppoll(NULL, 0, &(struct timespec){0, 1000000}, &set));
    sigprocmask(SIG_SETMASK, &set, NULL);
    printf("blocked %d\n", is_blocked(SIGPROF));
}

void scenario_reset_handlers(void)
{
    printf("was default: %d\n", signal(SIGPROF, SIG_IGN) == SIG_DFL);
    REQUIRE(raise(SIGPROF) == 0);
    work(0.1);
#ifdef __GLIBC__
    printf("was ignored: %d\n", sysv_signal(SIGPROF, SIG_DFL) == SIG_IGN);
#endif
    work(0.1);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    work(0.1);
}

static void count_signal(int number, siginfo_t *signal, void *context)
{
    (void)context;
    bool is_expected = signal->si_code == SI_KERNEL || signal->si_code == SI_TKILL;
    if (is_expected && is_blocked(number) && is_blocked(SIGUSR1) && !is_blocked(SIGUSR2))
        handled++;
    else
        handled_elsewhere++;
}

void scenario_own_handler(void)
{
    struct sigaction action = {.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaddset(&action.sa_mask, SIGUSR1);
    sigaction(SIGPROF, &action, NULL);
    work(0.1);
    REQUIRE(raise(SIGPROF) == 0);
    printf("after one raise: %d\n", handled);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    while (handled < 20)
        work(0.01);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    struct sigaction installed;
    sigaction(SIGPROF, NULL, &installed);
    printf("strangers %d, still installed %d\n", handled_elsewhere, installed.sa_sigaction == count_signal);
}

static void note_signal(int number)
{
    (void)number;
    handled++;
}

/* The work is done last, so it is sampled only if the timers come back. */
void scenario_pending_signal(void)
{
    sigset_t all = block_all();
    work(0.02);
    REQUIRE(sigqueue(getpid(), SIGPROF, (union sigval){.sival_int = 42}) == 0);
    work(0.05);
    siginfo_t signal;
    int number = sigwaitinfo(&all, &signal);
    printf("signal %d, code %d, value %d\n", number, signal.si_code, signal.si_value.sival_int);
    work(0.05);
    printf("another: %d\n", sigtimedwait(&all, &signal, &(struct timespec){0}));

    sigaction(SIGPROF, &(struct sigaction){.sa_handler = note_signal}, NULL);
    kill(getpid(), SIGPROF);
    printf("handled while blocked: %d\n", handled);
    sigemptyset(&all);
    sigsuspend(&all);
    printf("handled in sigsuspend: %d\n", handled);
    sigprocmask(SIG_SETMASK, &all, NULL);
    work(0.2);
}

void scenario_default_action(void)
{
    work(0.2);
    kill(getpid(), SIGPROF);
}

static void spin_in_handler(int number)
{
    (void)number;
    for (volatile int i = 0; i < 1000000; i++)
        continue;
    handled++;
}

/* Each stack has a guard page below it. The least has room for the host's handler and no more. */
void scenario_small_signal_stack(void)
{
    size_t guard = (size_t)getpagesize();
    stack_t seen;
    sigaltstack(NULL, &seen);
    printf("none at first: %d\n", seen.ss_flags == SS_DISABLE);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = spin_in_handler, .sa_flags = SA_ONSTACK}, NULL);
    for (size_t size = getauxval(AT_MINSIGSTKSZ) + 2048; size < 70000; size += size / 2) {
        char *pages = mmap(NULL, guard + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(mprotect(pages, guard, PROT_NONE) == 0);
        REQUIRE(sigaltstack(&(stack_t){.ss_sp = pages + guard, .ss_size = size}, NULL) == 0);
        for (int i = 0; i < 10; i++) {
            work(0.005);
            REQUIRE(raise(SIGUSR1) == 0);
        }
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &seen);
        printf("read back: %d\n", seen.ss_sp == pages + guard && seen.ss_size == size);
        munmap(pages, guard + size);
    }
    printf("handled %d\n", handled);
}

/* None of these is restarted after a signal, whatever SA_RESTART says. */
static int wait_briefly(int round, int poller, sem_t *never)
{
    struct timespec pause = {0, 50000};
    sigset_t none;
    sigemptyset(&none);
    switch (round % 5) {
    case 0:
        return nanosleep(&pause, NULL);
    case 1:
        return ppoll(NULL, 0, &pause, &none);
    case 2:
        return select(0, NULL, NULL, NULL, &(struct timeval){0, 50});
    case 3:
        return round % 50 == 3 ? epoll_wait(poller, &(struct epoll_event){0}, 1, 1) : usleep(50);
    default:
        clock_gettime(CLOCK_REALTIME, &pause);
        pause.tv_nsec += pause.tv_nsec < 999950000 ? 50000 : 0;
        return sem_timedwait(never, &pause);
    }
}

static void *work_and_wait(void *interruptions)
{
    lua_State *vm = new_vm();
    int poller = epoll_create1(0);
    sem_t never;
    sem_init(&never, 0, 0);
    for (int round = 0; round < 2000; round++) {
        call_for(vm, "work", 0.00005);
        *(int *)interruptions += wait_briefly(round, poller, &never) < 0 && errno == EINTR;
    }
    return NULL;
}

void scenario_waits(void)
{
    int interruptions[2] = {0};
    pthread_t thread = start_thread(work_and_wait, &interruptions[0], 0);
    work_and_wait(&interruptions[1]);
    pthread_join(thread, NULL);
    printf("interruptions: %d\n", interruptions[0] + interruptions[1]);
}
