#include "cli/recorder/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/allocate.h"
#include "cli/support/shell_status.h"
#include "symbolize/process/thread_status.h"

enum signal_role {
    ENDING, /* passed on */
    PASSED,
    KEPT,   /* caught only so that it does no harm, or wakes the loop */
    IGNORED /* the terminal sends it to the whole group, and ljprof stops if the command does */
};

static const struct {
    int number;
    enum signal_role role;
} caught[] = {{SIGHUP, ENDING},  {SIGINT, ENDING},   {SIGQUIT, ENDING}, {SIGTERM, ENDING},
              {SIGUSR1, PASSED}, {SIGUSR2, PASSED},  {SIGALRM, PASSED}, {SIGWINCH, PASSED},
              {SIGCHLD, KEPT},   {SIGPIPE, KEPT},    {SIGXFSZ, KEPT},   {SIGTSTP, PASSED},
              {SIGCONT, PASSED}, {SIGTTIN, IGNORED}, {SIGTTOU, IGNORED}};

static struct sigaction first_actions[COUNT_OF(caught)];
static _Atomic uint64_t arrived;
static _Atomic uint32_t *bell;
static pid_t witness;
static int witness_socket = -1;

/* What the witness is asked: whether a signal is pending, or to watch a command that has stopped. */
struct question {
    int signal;
    pid_t stopped_command;
};

static void on_signal(int number, siginfo_t *signal, void *context)
{
    (void)context;
    if (witness > 0 && signal->si_code == SI_USER && signal->si_pid == witness)
        return;
    atomic_fetch_or(&arrived, UINT64_C(1) << number);
    atomic_fetch_add(bell, 1);
}

/* Rename the witness, or `pkill ljprof` would signal it too, which would look like a signal to the group. The
 * command line is contiguous, starting at the program's name. */
static void take_own_name(void)
{
    static const char name[] = "signal-witness";
    char words[4096];
    size_t size = 0;
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    for (ssize_t part; file >= 0 && (part = read(file, words, sizeof words)) > 0;)
        size += (size_t)part;
    memset(program_invocation_name, 0, size);
    if (size >= sizeof name)
        memcpy(program_invocation_name, name, sizeof name);
    prctl(PR_SET_NAME, name, 0L, 0L, 0L);
}

static bool is_stopped(pid_t pid)
{
    struct thread_status status;
    thread_status_init(&status, pid, pid);
    char state = thread_status_state(&status);
    thread_status_deinit(&status);
    return state == 'T' || state == 't';
}

/* Someone may continue or kill the command alone,
 * and ljprof cannot notice that while it is stopped itself. */
static void watch_until_next_question(pid_t command, pid_t ljprof)
{
    enum {
        INTERVAL_MILLISECONDS = 100
    };
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, INTERVAL_MILLISECONDS) == 0)
        if (!is_stopped(command))
            kill(ljprof, SIGCONT);
}

/* Answers whether the signal is pending, and clears it. */
static void answer(int number)
{
    sigset_t asked;
    sigemptyset(&asked);
    sigaddset(&asked, number);
    bool pending = sigtimedwait(&asked, NULL, &(struct timespec){0}) == number;
    send(STDIN_FILENO, &pending, sizeof pending, MSG_NOSIGNAL);
}

static _Noreturn void be_witness(int socket)
{
    pid_t ljprof = getppid();
    take_own_name();
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (struct question question; read(STDIN_FILENO, &question, sizeof question) == sizeof question;) {
        if (question.signal)
            answer(question.signal);
        if (question.stopped_command)
            watch_until_next_question(question.stopped_command, ljprof);
    }
    _exit(0);
}

static sigset_t block_all(void)
{
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &old);
    return old;
}

static void start_witness(void)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return;
    sigset_t mask = block_all();
    /* With no exit signal, it is not among the children that `record` waits for. */
    witness = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (witness == 0) {
        close(pair[0]);
        be_witness(pair[1]);
    }
    sigprocmask(SIG_SETMASK, &mask, NULL);
    close(pair[1]);
    witness_socket = pair[0];
}

static bool ask_witness(struct question question)
{
    return send(witness_socket, &question, sizeof question, MSG_NOSIGNAL) > 0;
}

static bool witness_got(int number)
{
    bool pending = false;
    return ask_witness((struct question){.signal = number}) &&
           TEMP_FAILURE_RETRY(recv(witness_socket, &pending, sizeof pending, 0)) > 0 && pending;
}

void relay_start(_Atomic uint32_t *doorbell, bool with_witness)
{
    bell = doorbell;
    if (with_witness)
        start_witness();
    const struct sigaction catching = {.sa_sigaction = on_signal, .sa_flags = SA_RESTART | SA_SIGINFO};
    const struct sigaction ignoring = {.sa_handler = SIG_IGN};
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaction(caught[i].number, caught[i].role == IGNORED ? &ignoring : &catching, &first_actions[i]);
}

static void restore_actions(void)
{
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaction(caught[i].number, &first_actions[i], NULL);
}

void relay_stop(void)
{
    restore_actions();
    if (witness > 0) {
        kill(witness, SIGKILL);
        waitpid(witness, NULL, (int)__WCLONE);
    }
    if (witness_socket >= 0)
        close(witness_socket);
    witness = 0;
    witness_socket = -1;
}

pid_t relay_fork(void)
{
    sigset_t mask = block_all();
    pid_t child = fork();
    int cause = errno;
    if (child == 0)
        restore_actions();
    sigprocmask(SIG_SETMASK, &mask, NULL);
    errno = cause;
    return child;
}

static void stop_as(int number)
{
    struct sigaction action;
    bool was_changed = sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &action) == 0;
    (void)raise(number);
    if (was_changed)
        sigaction(number, &action, NULL);
}

/* The shell waits for ljprof, and regains the terminal only when ljprof stops too. */
static void stop_with(pid_t child)
{
    siginfo_t change = {0};
    if (waitid(P_PID, (id_t)child, &change, WSTOPPED | WNOHANG | WNOWAIT) != 0 ||
        change.si_code != CLD_STOPPED)
        return;
    int number = change.si_status;
    waitid(P_PID, (id_t)child, &change, WSTOPPED | WNOHANG);
    ask_witness((struct question){.stopped_command = child});
    stop_as(number);
    ask_witness((struct question){0});
}

bool relay_pass_on(pid_t child)
{
    uint64_t signals = atomic_exchange(&arrived, 0);
    bool asks_to_end = false;
    for (size_t i = 0; i < COUNT_OF(caught); i++) {
        int number = caught[i].number;
        if (!(signals >> number & 1) || caught[i].role == KEPT)
            continue;
        /* Under nohup, a hang-up is not meant for ljprof. */
        asks_to_end |=
            caught[i].role == ENDING && (number != SIGHUP || first_actions[i].sa_handler != SIG_IGN);
        if (child > 0 && !(witness_got(number) && getpgid(child) == getpgrp()))
            kill(child, number);
        else if (child <= 0 && number == SIGTSTP && first_actions[i].sa_handler != SIG_IGN)
            stop_as(SIGTSTP);
    }
    if (child > 0)
        stop_with(child);
    return asks_to_end;
}

void relay_end_as(int status)
{
    if (WIFEXITED(status))
        exit(WEXITSTATUS(status));
    int number = WTERMSIG(status);
    (void)fflush(NULL);
    prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L); /* the core dump that matters is the command's */
    (void)signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    (void)raise(number);
    exit(EXIT_SIGNALLED + number);
}
