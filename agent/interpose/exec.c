/* The exec family. Inside libc they do not call each other through names that can be interposed. */
#include "agent/interpose/exec.h"

#include <alloca.h>
#include <errno.h>
#include <stdarg.h>

#include "agent/interpose/upgrade.h"
#include "agent/lifecycle/life.h"
#include "agent/lifecycle/recorder_link.h"
#include "agent/lifecycle/sessions.h"
#include "agent/lifecycle/signal_setup.h"
#include "agent/lifecycle/threads.h"
#include "agent/linking/next.h"
#include "agent/linking/system_call.h"

struct exec_state {
    struct session *rejoins;
    bool was_awake;
    struct signals_before_exec signals;
};

static bool names_a_session(char *const *environment)
{
    for (; environment && *environment; environment++)
        if (strncmp(*environment, SESSION_VARIABLE "=", sizeof SESSION_VARIABLE) == 0)
            return true;
    return false;
}

/* In the child of a vfork, this writes only to the session: other memory is the parent's. */
static struct exec_state before_exec(char *const *environment)
{
    struct exec_state state = {.was_awake = life_is_awake()};
    struct session *session = startup_session();
    if (state.was_awake) {
        life_before_exec();
        state.signals = signals_hand_over();
    }
    if (session && names_a_session(environment)) {
        if (geteuid() == 0 || geteuid() == session->owner) {
            recorder_link_exec_ahead(session);
            state.rejoins = session;
        } else {
            atomic_fetch_or(&session->problems, PROBLEM_EXEC_AS_OTHER_USER);
        }
    }
    return state;
}

static int after_failed_exec(const struct exec_state *state, int result)
{
    int saved_errno = errno;
    if (state->rejoins)
        recorder_link_exec_over(state->rejoins);
    if (state->was_awake) {
        signals_take_back(state->signals);
        threads_follow_here();
    }
    errno = saved_errno;
    return result;
}

/* A macro, because the buffer must be on the caller's stack: exec must work where malloc does not. */
#define KEEP_AGENT_IN(environment, path)                                                                     \
    do {                                                                                                     \
        size_t room = upgrade_room(path, environment);                                                       \
        if (room)                                                                                            \
            (environment) = upgrade_environment(environment, alloca(room));                                  \
    } while (0)

int execve(const char *path, char *const words[], char *const environment[])
{
    KEEP_AGENT_IN(environment, path);
    struct exec_state state = before_exec(environment);
    return after_failed_exec(&state, NEXT(execve)(path, words, environment));
}

int execveat(int folder, const char *path, char *const words[], char *const environment[], int flags)
{
    KEEP_AGENT_IN(environment, path);
    struct exec_state state = before_exec(environment);
    return after_failed_exec(&state, (int)syscall(SYS_execveat, folder, path, words, environment, flags));
}

int fexecve(int file, char *const words[], char *const environment[])
{
    struct exec_state state = before_exec(environment);
    return after_failed_exec(&state, NEXT(fexecve)(file, words, environment));
}

int execvpe(const char *name, char *const words[], char *const environment[])
{
    KEEP_AGENT_IN(environment, name);
    struct exec_state state = before_exec(environment);
    return after_failed_exec(&state, NEXT(execvpe)(name, words, environment));
}

long exec_by_number(long number, long a, long b, long c, long d, long e)
{
    struct exec_state state = before_exec((char *const *)(number == SYS_execve ? c : d));
    return after_failed_exec(&state, (int)system_call_next(number, a, b, c, d, e, 0));
}

int execv(const char *path, char *const words[])
{
    return execve(path, words, environ);
}

int execvp(const char *name, char *const words[])
{
    return execvpe(name, words, environ);
}

static int exec_list(__typeof__(&execve) exec, const char *program, const char *first, va_list rest,
                     bool ends_with_environment)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **words = alloca((count + 1) * sizeof *words);
    words[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        words[i] = va_arg(rest, char *);
    return exec(program, words, ends_with_environment ? va_arg(rest, char **) : environ);
}

int execl(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execve, path, first, rest, false);
    va_end(rest);
    return result;
}

int execle(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execve, path, first, rest, true);
    va_end(rest);
    return result;
}

int execlp(const char *name, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execvpe, name, first, rest, false);
    va_end(rest);
    return result;
}
