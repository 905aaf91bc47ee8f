#include <errno.h>
#include <lauxlib.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

static _Atomic bool is_over;
static volatile sig_atomic_t child_signals;

static int status_of(pid_t child)
{
    int status = -1;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

static int fork_and_work(const char *function, lua_State *vm, double seconds)
{
    pid_t child = fork();
    if (child == 0) {
        call_for(vm, function, seconds);
        _exit(0);
    }
    return status_of(child);
}

static void *keep_busy(void *unused)
{
    while (!is_over) {
        lua_State *vm = new_vm();
        call_for(vm, "work", 0.001);
        lua_close(vm);
    }
    return unused;
}

void scenario_busy_fork(void)
{
    pthread_t threads[] = {start_thread(keep_busy, NULL, 0), start_thread(keep_busy, NULL, 0)};
    lua_State *vm = new_vm();
    /* The JIT takes a lock in libgcc, which a child may find held whether or not it is profiled. */
    REQUIRE(luaL_loadstring(vm, "jit.off()") == 0);
    lua_call(vm, 0, 0);
    int failures = 0;
    for (int i = 0; i < 40; i++) {
        work(0.002);
        failures += fork_and_work("minor", vm, 0.002) != 0;
    }
    is_over = true;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    printf("failures: %d\n", failures);
}

/* The kernel starts a fork again if a signal comes during it, and this one takes many periods. */
void scenario_large_fork(void)
{
    size_t size = (size_t)256 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += (size_t)getpagesize())
        memory[offset] = 1;
    lua_State *vm = new_vm();
    for (int i = 0; i < 4; i++)
        printf("status %d\n", fork_and_work("work", vm, 0.05));
}

/* As Python's subprocess module does it. */
static pid_t vfork_shell(char **words)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0) {
        /* NOLINTBEGIN(clang-analyzer-unix.Vfork) */
        sigaction(SIGPROF, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
        execv("/no/such/program", words);
        execv("/bin/sh", words);
        /* NOLINTEND(clang-analyzer-unix.Vfork) */
        _exit(127);
    }
    return child;
}

void scenario_spawns(void)
{
    char *words[] = {"sh", "-c", "exit 3", NULL};
    int sum = 0;
    for (int i = 0; i < 20; i++) {
        pid_t child = 0;
        work(0.01);
        sum += WEXITSTATUS(status_of(vfork_shell(words)));
        REQUIRE(posix_spawnp(&child, "sh", NULL, NULL, words, environ) == 0);
        sum += WEXITSTATUS(status_of(child));
        sum += WEXITSTATUS(system("exit 5")); /* NOLINT(cert-env33-c) */
    }
    printf("sum %d, still default %d\n", sum, signal(SIGPROF, SIG_DFL) == SIG_DFL);
}

void scenario_show_signal_state(void)
{
    sigset_t mask;
    sigset_t pending;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigpending(&pending);
    printf("blocked %d, pending %d, ignored %d\n", sigismember(&mask, SIGPROF),
           sigismember(&pending, SIGPROF), signal(SIGPROF, SIG_DFL) == SIG_IGN);
    sigemptyset(&mask);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    work(0.02);
}

/* The last program has no agent, so a stray signal or timer would end it. */
static void exec_without_agent(void)
{
    execle(host_words[0], host_words[0], "show_signal_state", NULL, (char *[]){NULL});
}

void scenario_exec_chain(void)
{
    const char *path = host_words[0];
    long step = host_words[2] ? strtol(host_words[2], NULL, 10) : 0;
    char next[] = {(char)('1' + step), '\0'};
    char *words[] = {host_words[0], "exec_chain", next, NULL};
    work(0.03);
    printf("step %ld: %d\n", step, execvp("no-such-program", words));
    work(0.1);
    sigset_t mask;
    sigfillset(&mask);
    if (step == 0)
        execl(path, path, words[1], next, NULL);
    else if (step == 1)
        execlp(path, path, words[1], next, NULL);
    else if (step == 2)
        execve(path, words, environ);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    (void)signal(SIGPROF, SIG_IGN);
    exec_without_agent();
}

static void work_and_exec(int number)
{
    (void)number;
    work(0.02);
    exec_without_agent();
}

/* The handler's mask really blocks SIGPROF, so one is pending at the exec. */
void scenario_exec_from_handler(void)
{
    struct sigaction action = {.sa_handler = work_and_exec};
    sigfillset(&action.sa_mask);
    sigaction(SIGHUP, &action, NULL);
    work(0.2);
    REQUIRE(raise(SIGHUP) == 0);
}

/* Every other one is killed, and so gives nothing back. */
void scenario_short_processes(void)
{
    lua_State *vm = new_vm();
    call_for(vm, "work", 0.001);
    int killed = 0;
    for (int i = 0; i < 1500; i++) {
        pid_t child = fork();
        if (child == 0) {
            call_for(vm, "work", 0.0005);
            _exit(i % 2 ? raise(SIGKILL) : 0);
        }
        killed += WIFSIGNALED(status_of(child));
    }
    printf("killed %d\n", killed);
}

static void count_child_signal(int number)
{
    (void)number;
    child_signals++;
}

void scenario_no_children(void)
{
    (void)signal(SIGCHLD, count_child_signal);
    work(0.2);
    pid_t child = waitpid(-1, NULL, WNOHANG);
    printf("wait gives %d, ECHILD %d, signals %d\n", child, errno == ECHILD, child_signals);
}

void scenario_subreaper(void)
{
    int is_subreaper = 0;
    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L) == 0);
    (void)signal(SIGCHLD, count_child_signal);
    start_profiler();
    scenario_no_children();
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper, 0L, 0L, 0L);
    printf("subreaper %d\n", is_subreaper);
}
