/* harm_fault_host SCENARIO: samples meet memory that is gone, in a host with its own ideas about faults. */
#include <lauxlib.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "agent/linking/arch/kernel_calls.h"

static void *volatile end_of_handlers; /* where one returns to, if the kernel calls it */
static _Atomic(lua_State *) parked;
static jmp_buf out_of_lua;
static sigjmp_buf out_of_handler;
static char *forbidden;
static struct sigaction earlier;

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void work(double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

static void call_under_frames(lua_CFunction function)
{
    lua_State *state = luaL_newstate();
    lua_register(state, "leaf", function);
    if (!setjmp(out_of_lua))
        (void)luaL_dostring(state,
                            "local function f(n) if n == 0 then leaf() end return 1 + f(n - 1) end f(100)");
}

/* Every sample from here on follows a pointer into the closed VM. */
static int close_and_work(lua_State *state)
{
    lua_close(state);
    work(0.15);
    longjmp(out_of_lua, 1);
}

static void work_in_closed_vm(void)
{
    call_under_frames(close_and_work);
}

static int park(lua_State *state)
{
    parked = state;
    while (parked)
        continue;
    longjmp(out_of_lua, 1);
}

static void *close_parked(void *unused)
{
    for (;;) {
        if (parked) {
            lua_close(parked);
            parked = NULL;
        }
    }
    return unused;
}

/* Another thread closes each VM while this one still has frames in it. */
static void race_with_close(void)
{
    pthread_t closer;
    pthread_create(&closer, NULL, close_parked, NULL);
    work(0.1);
    for (double end = cpu_seconds() + 0.5; cpu_seconds() < end;)
        call_under_frames(park);
}

static void describe_fault(int number, siginfo_t *signal, void *context)
{
    const ucontext_t *interrupted = context;
    sigset_t mask;
    struct sigaction installed;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    sigaction(number, NULL, &installed);
    printf("signal %d, code %d, address %d, blocks %d %d %d, called by the kernel %d, reset %d\n", number,
           signal->si_code, signal->si_addr == forbidden, sigismember(&mask, number),
           sigismember(&mask, SIGUSR1), sigismember(&interrupted->uc_sigmask, number),
           __builtin_return_address(0) == end_of_handlers, installed.sa_handler == SIG_DFL);
    fflush(stdout);
    siglongjmp(out_of_handler, 1);
}

static void install(int (*set)(int, const struct sigaction *, struct sigaction *), unsigned flags)
{
    struct sigaction action = {.sa_sigaction = describe_fault, .sa_flags = (int)(SA_SIGINFO | flags)};
    sigaddset(&action.sa_mask, SIGUSR1);
    set(SIGSEGV, &action, &earlier);
}

static void fault(void)
{
    if (!sigsetjmp(out_of_handler, 1))
        *(volatile char *)forbidden = 1;
}

static void late_handler(void)
{
    work_in_closed_vm();
    install(sigaction, 0);
    printf("was the default %d, with flags %d\n", earlier.sa_handler == SIG_DFL, earlier.sa_flags);
    fault();
    work_in_closed_vm();
    fault();
}

static void one_shot_handler(void)
{
    install(sigaction, SA_RESETHAND | SA_NODEFER);
    work_in_closed_vm();
    fault();
    work_in_closed_vm();
    fault();
}

static void handler_on_own_stack(void)
{
    static char stack[128 * 1024];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    install(sigaction, SA_ONSTACK);
    work_in_closed_vm();
    stack_t installed;
    sigaltstack(NULL, &installed);
    printf("still its stack %d\n", installed.ss_sp == stack && !installed.ss_flags);
    fault();
}

/* The kernel's own layout. The instruction gets round any stand-in for syscall() too. */
static int set_past_libc(int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction model;
    sigaction(SIGUSR2, action, NULL);
    sigaction(SIGUSR2, NULL, &model);
    const unsigned long raw[] = {(unsigned long)model.sa_sigaction, (unsigned)model.sa_flags,
                                 (unsigned long)model.sa_restorer, 1UL << (SIGUSR1 - 1)};
    (void)old;
    return (int)kernel_call(SYS_rt_sigaction, number, (long)raw, 0, sizeof *raw, 0, 0);
}

static void handler_past_libc(void)
{
    work_in_closed_vm();
    install(set_past_libc, 0);
    work_in_closed_vm();
    fault();
}

/* Saves the handler and puts it back as signal() would, which drops SA_SIGINFO. */
static void restored_plainly(void)
{
    unsigned long raw[4] = {0};
    work(0.05);
    kernel_call(SYS_rt_sigaction, SIGSEGV, 0, (long)raw, sizeof *raw, 0, 0);
    raw[1] &= ~(unsigned long)SA_SIGINFO;
    kernel_call(SYS_rt_sigaction, SIGSEGV, (long)raw, 0, sizeof *raw, 0, 0);
    work_in_closed_vm();
}

static void race_past_libc(void)
{
    work(0.05);
    install(set_past_libc, 0);
    race_with_close();
}

static void *change_handlers(void *unused)
{
    for (;;) {
        install(sigaction, 0);
        usleep(100);
        (void)signal(SIGSEGV, SIG_DFL);
    }
    return unused;
}

static void changing_handlers(void)
{
    pthread_t changer;
    pthread_create(&changer, NULL, change_handlers, NULL);
    work_in_closed_vm();
    work_in_closed_vm();
}

static void blocked_and_pending(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGSEGV);
    work_in_closed_vm();
    siginfo_t signal;
    int number = sigtimedwait(&set, &signal, &(struct timespec){0});
    printf("pending %d, from itself %d\n", number, signal.si_pid == getpid());
}

static void ignored(void)
{
    (void)signal(SIGSEGV, SIG_IGN);
    work_in_closed_vm();
    kill(getpid(), SIGSEGV);
}

static void crash(void)
{
    work_in_closed_vm();
    fault();
}

static void sent_signal(void)
{
    work_in_closed_vm();
    kill(getpid(), SIGSEGV);
}

static void truncated_file(void)
{
    work_in_closed_vm();
    forbidden = mmap(NULL, 1, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
    fault();
}

static void note_end_of_handlers(int number)
{
    (void)number;
    end_of_handlers = __builtin_return_address(0);
}

int main(int count, char **words)
{
    sigaction(SIGWINCH, &(struct sigaction){.sa_handler = note_end_of_handlers}, NULL);
    (void)raise(SIGWINCH);
#define ROW(name)                                                                                            \
    {                                                                                                        \
#name, name                                                                                          \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {ROW(race_with_close),
                     ROW(race_past_libc),
                     ROW(restored_plainly),
                     ROW(late_handler),
                     ROW(one_shot_handler),
                     ROW(handler_on_own_stack),
                     ROW(handler_past_libc),
                     ROW(changing_handlers),
                     ROW(blocked_and_pending),
                     ROW(ignored),
                     ROW(crash),
                     ROW(sent_signal),
                     ROW(truncated_file)};
    forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; count == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(words[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
