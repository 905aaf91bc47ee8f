/* The functions of libc that the agent stands in for, and the definitions that it passes calls on to. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <threads.h>
#include <unistd.h>

/* Keep exports.map in step. */
/* clang-format off */
#define INTERPOSED(ROW) \
    ROW(sigaction) ROW(signal) ROW(sysv_signal) ROW(__sysv_signal) ROW(sigprocmask) ROW(pthread_sigmask) \
    ROW(sigaltstack) ROW(pthread_create) ROW(thrd_create) ROW(prctl) ROW(dlclose) ROW(_exit) ROW(_Exit) \
    ROW(execve) ROW(execveat) ROW(fexecve) ROW(execvpe) ROW(execv) ROW(execvp) ROW(execl) ROW(execle) \
    ROW(execlp)
/* clang-format on */

#define INTERPOSED_INDEX(name) INTERPOSED_##name,
enum interposed {
    INTERPOSED(INTERPOSED_INDEX) INTERPOSED_COUNT
};

typedef void (*any_function)(void);

extern const char *const interposed_names[INTERPOSED_COUNT];

/* Whether the loader leads the host's calls through the agent, as it does with a preload. Calls the loader.
 */
bool next_precedes_libc(void);

/* Async-signal-safe after next_resolve_all. Other libraries' constructors may call in before that. */
any_function next_definition(enum interposed function);
void next_resolve_all(void);

#define NEXT(name) ((__typeof__(&(name)))next_definition(INTERPOSED_##name))
