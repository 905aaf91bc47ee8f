/* Stand-ins for process-wide changes that the agent must know about. */
#include <errno.h>
#include <stdarg.h>

#include "agent/lifecycle/life.h"
#include "agent/lifecycle/sandbox.h"
#include "agent/lifecycle/startup.h"
#include "agent/linking/next.h"
#include "agent/state/allowed_calls.h"
#include "agent/state/process.h"
#include "inspect/memory/own_modules.h"

static void note_modules(bool all_are_relocated)
{
    int saved_errno = errno;
    /* Listing modules takes the loader's lock, which the child of a fork must not inherit. */
    bool is_locked = life_lock(SECOND);
    own_modules_refresh(all_are_relocated);
    if (is_locked)
        life_unlock();
    errno = saved_errno;
    startup_modules_changed();
}

/* Through the C start files (crti.o), every module calls this hook, if it is defined, after relocation and
 * before its own code runs. Interposing dlopen instead would change its library search path. */
void __gmon_start__(void); /* NOLINT: the start files' name */
void __gmon_start__(void)  /* NOLINT */
{
    note_modules(true);
}

#ifndef __GLIBC__
void *dlopen(const char *path, int flags)
{
    void *library = NEXT(dlopen)(path, flags);
    if (library && !(flags & RTLD_NOLOAD))
        note_modules(true);
    return library;
}
#endif

int dlclose(void *library)
{
    int result = NEXT(dlclose)(library);
    note_modules(false);
    return result;
}

static int after_changing_directory(int result)
{
    int saved_errno = errno;
    if (result == 0 && calls_are_allowed(CALLS_CONTROL))
        directory_log_add_current(&own_view.later_directories);
    errno = saved_errno;
    return result;
}

int chdir(const char *path)
{
    return after_changing_directory(NEXT(chdir)(path));
}

int fchdir(int descriptor)
{
    return after_changing_directory(NEXT(fchdir)(descriptor));
}

void _exit(int status)
{
    life_before_exit();
    NEXT(_exit)(status);
    __builtin_unreachable();
}

void _Exit(int status)
{
    _exit(status);
}

int prctl(int option, ...)
{
    va_list rest;
    va_start(rest, option);
    unsigned long arguments[4];
    for (size_t i = 0; i < 4; i++)
        arguments[i] = va_arg(rest, unsigned long);
    va_end(rest);
    sandbox_note_prctl(option);
    return NEXT(prctl)(option, arguments[0], arguments[1], arguments[2], arguments[3]);
}
