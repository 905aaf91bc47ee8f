/* What gets round every stand-in, as inline system calls do. Here libc's functions are asked of libc itself.
 */
#include <dlfcn.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "host.h"

#define UNSEEN(name)                                                                                         \
    ((__typeof__(&(name)))(uintptr_t)dlsym(dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD), #name))

static sem_t finished;

static bool has_word(const char *word)
{
    for (char **given = host_words; *given; given++)
        if (strcmp(*given, word) == 0)
            return true;
    return false;
}

/* With "killed", the agent has no last word. */
static void end(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    printf("%f\n", (double)time.tv_sec + (double)time.tv_nsec / 1e9);
    if (has_word("killed")) {
        nanosleep(&(struct timespec){1, 0}, NULL);
        (void)raise(SIGKILL);
    }
}

void scenario_unseen_reset(void)
{
    lua_State *vm = new_vm();
    call_for(vm, "minor", 0.1);
    UNSEEN(signal)(SIGPROF, SIG_DFL);
    UNSEEN(signal)(SIGURG, SIG_DFL);
    work(0.4);
    if (has_word("thread")) {
        pthread_join(start_thread(do_nothing, NULL, 0), NULL);
        call_for(vm, "major", 0.2);
    }
    end();
}

void scenario_unseen_block(void)
{
    sigset_t all;
    sigfillset(&all);
    lua_State *vm = new_vm();
    call_for(vm, "minor", 0.1);
    UNSEEN(sigprocmask)(SIG_BLOCK, &all, NULL);
    work(0.4);
    if (has_word("unblocked")) {
        UNSEEN(sigprocmask)(SIG_UNBLOCK, &all, NULL);
        call_for(vm, "major", 0.2);
    }
    end();
}

static void note_signal(int number)
{
    (void)number;
    sem_post(&finished);
}

static void *unblock_and_raise(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    UNSEEN(sigprocmask)(SIG_SETMASK, &none, NULL);
    REQUIRE(raise(SIGPROF) == 0);
    printf("handled: %d\n", sem_trywait(&finished) == 0);
    call_for(new_vm(), "work", 0.2);
    return unused;
}

/* Go starts its threads so, and its own profiler then sends them SIGPROF. */
void scenario_unseen_unblock(void)
{
    sigset_t all;
    sigfillset(&all);
    sem_init(&finished, 0, 0);
    (void)signal(SIGPROF, note_signal);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    pthread_join(start_thread(unblock_and_raise, NULL, 0), NULL);
}

static _Atomic bool is_preempting = true;
static _Atomic bool is_requested;

static void acknowledge(int number, siginfo_t *signal, void *context)
{
    (void)number;
    (void)signal;
    (void)context;
    if (atomic_exchange(&is_requested, false))
        sem_post(&finished);
}

static void *work_while_preempted(void *unused)
{
    lua_State *vm = new_vm();
    while (is_preempting)
        call_for(vm, "work", 0.001);
    call_for(vm, "work", 0.1);
    return unused;
}

/* As Go does: each SIGURG must be answered before the next is sent. */
void scenario_preempting_signals(void)
{
    struct sigaction action = {.sa_sigaction = acknowledge, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGURG, &action, NULL);
    sem_init(&finished, 0, 0);
    pthread_t thread = start_thread(work_while_preempted, NULL, 0);
    for (time_t end = time(NULL) + 2; time(NULL) < end;) {
        nanosleep(&(struct timespec){0, 50000}, NULL);
        is_requested = true;
        pthread_kill(thread, SIGURG);
        REQUIRE(sem_timedwait(&finished, &(struct timespec){end + 20, 0}) == 0);
    }
    is_preempting = false;
    pthread_join(thread, NULL);
}

static void work_and_finish(union sigval seconds)
{
    call_for(new_vm(), "work", *(double *)seconds.sival_ptr);
    sem_post(&finished);
}

void scenario_timer_thread(void)
{
    static double seconds = 0.2;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_notify_function = work_and_finish,
                             .sigev_value.sival_ptr = &seconds};
    timer_t timer;
    sem_init(&finished, 0, 0);
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000}, NULL);
    sem_wait(&finished);
}

static void *work_unseen(void *unused)
{
    work_and_finish((union sigval){.sival_ptr = &(double){0.6}});
    return unused;
}

void scenario_unseen_thread(void)
{
    pthread_t thread;
    lua_State *vm = new_vm();
    sem_init(&finished, 0, 0);
    REQUIRE(UNSEEN(pthread_create)(&thread, NULL, work_unseen, NULL) == 0);
    while (has_word("beside") && sem_trywait(&finished) != 0)
        call_for(vm, "minor", 0.001);
    pthread_join(thread, NULL);
    end();
}

static void *work_briefly(void *unused)
{
    work(0.005);
    return unused;
}

void scenario_unseen_short_threads(void)
{
    for (int i = 0; i < 80; i++) {
        pthread_t thread;
        REQUIRE(UNSEEN(pthread_create)(&thread, NULL, work_briefly, NULL) == 0);
        pthread_join(thread, NULL);
    }
    end();
}

void scenario_locked_memory(void)
{
    work(0.05);
    REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    work(0.1);
    pthread_join(start_thread(do_nothing, NULL, 65536), NULL);
}
