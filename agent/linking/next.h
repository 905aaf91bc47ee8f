/* The functions of libc that the agent stands in for, and the definitions that it passes calls on to. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "agent/linking/libc.h"

/* musl does not call __gmon_start__, so stand in for dlopen, which there does not depend on its caller. */
#ifdef __GLIBC__
#define LOADING(ROW)
#else
#define LOADING(ROW) ROW(dlopen)
#endif

/* Keep exports.map in sync with this list. */
/* clang-format off */
#define INTERPOSED(ROW) \
    ROW(sigaction) ROW(__sigaction) ROW(signal) ROW(bsd_signal) ROW(ssignal) ROW(sysv_signal) \
    ROW(__sysv_signal) ROW(sigset) ROW(sigignore) ROW(siginterrupt) ROW(sigvec) \
    ROW(sigprocmask) ROW(pthread_sigmask) ROW(sighold) ROW(sigrelse) ROW(sigblock) ROW(sigsetmask) \
    ROW(siggetmask) ROW(sigaltstack) ROW(syscall) \
    ROW(pthread_create) ROW(thrd_create) ROW(timer_create) ROW(prctl) ROW(dlclose) ROW(_exit) ROW(_Exit) \
    ROW(execve) ROW(execveat) ROW(fexecve) ROW(execvpe) ROW(execv) ROW(execvp) ROW(execl) ROW(execle) \
    ROW(execlp) ROW(chdir) ROW(fchdir) LOADING(ROW)
/* clang-format on */

/* What libc defines, but its headers no longer declare. */
sighandler_t bsd_signal(int number, sighandler_t handler);
int __sigaction(int number, const struct sigaction *action, struct sigaction *old); /* NOLINT: libc's name */

#define INTERPOSED_INDEX(name) INTERPOSED_##name,
enum interposed {
    INTERPOSED(INTERPOSED_INDEX) INTERPOSED_COUNT
};

typedef void (*any_function)(void);

extern const char *const interposed_names[INTERPOSED_COUNT];

/* Whether the loader binds the host's calls to the agent, as it does with LD_PRELOAD. Calls the loader. */
bool next_precedes_libc(void);

/* Async-signal-safe after next_resolve_all. Other libraries' constructors may call in before that. */
any_function next_definition(enum interposed function);
void next_resolve_all(void);

/* Like next_definition, but after next_resolve_libc, sigaction and sigaltstack bypass
 * a sanitizer's wrappers. */
any_function libc_definition(enum interposed function);
void next_resolve_libc(void);

/* Looks any name up in libc alone. Calls the loader. */
void *libc_symbol(const char *name);

#define NEXT(name) ((__typeof__(&(name)))next_definition(INTERPOSED_##name))
#define LIBC(name) ((__typeof__(&(name)))libc_definition(INTERPOSED_##name))
