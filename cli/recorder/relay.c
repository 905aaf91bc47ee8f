#include "cli/recorder/relay.h"

#include <errno.h>
#include <fcntl.h>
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

enum signal_role {
    ENDING, /* passed on */
    PASSED,
    KEPT /* caught only so that it does no harm, or wakes the loop */
};

static const struct {
    int number;
    enum signal_role role;
} caught[] = {{SIGHUP, ENDING},  {SIGINT, ENDING},  {SIGQUIT, ENDING}, {SIGTERM, ENDING},
              {SIGUSR1, PASSED}, {SIGUSR2, PASSED}, {SIGALRM, PASSED}, {SIGWINCH, PASSED},
              {SIGCHLD, KEPT},   {SIGPIPE, KEPT},   {SIGXFSZ, KEPT}};

static struct sigaction first_actions[COUNT_OF(caught)];
static _Atomic uint64_t arrived;
static _Atomic uint32_t *bell;
static pid_t witness;
static int witness_socket = -1;

static void on_signal(int number)
{
    atomic_fetch_or(&arrived, UINT64_C(1) << number);
    atomic_fetch_add(bell, 1);
}

/* Or `pkill ljprof` would reach the witness too, and pass for a signal to the group. The command line lies in
 * one piece, from the program's name on. */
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

/* Asked about a signal, it answers whether that one is pending, and clears it. */
static _Noreturn void be_witness(int socket)
{
    take_own_name();
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (int number; read(STDIN_FILENO, &number, sizeof number) == sizeof number;) {
        sigset_t asked;
        sigemptyset(&asked);
        sigaddset(&asked, number);
        bool pending = sigtimedwait(&asked, NULL, &(struct timespec){0}) == number;
        send(STDIN_FILENO, &pending, sizeof pending, MSG_NOSIGNAL);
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

static bool witness_got(int number)
{
    bool pending = false;
    return send(witness_socket, &number, sizeof number, MSG_NOSIGNAL) > 0 &&
           TEMP_FAILURE_RETRY(recv(witness_socket, &pending, sizeof pending, 0)) > 0 && pending;
}

void relay_start(_Atomic uint32_t *doorbell, bool with_witness)
{
    bell = doorbell;
    if (with_witness)
        start_witness();
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaction(caught[i].number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  &first_actions[i]);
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
    }
    return asks_to_end;
}

void relay_end_as(int status)
{
    if (WIFEXITED(status))
        exit(WEXITSTATUS(status));
    int number = WTERMSIG(status);
    (void)fflush(NULL);
    prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L); /* the core that counts is the command's */
    (void)signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    (void)raise(number);
    exit(EXIT_SIGNALLED + number);
}
