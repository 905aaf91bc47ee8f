#include "agent/lifecycle/identity.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "agent/state/process.h"
#include "agent/state/signal_mask.h"
#include "contract/session_segment.h"

static const char *loaded_as = "";
static const char *loaded_at;
static bool is_preloaded;
static char absolute_path[PATH_MAX];
static struct stat first_standard_error;

static void copy_command(char **words)
{
    char *command = this_process.identity.command;
    size_t used = 0;
    for (int i = 0; words && words[i] && used < PROCESS_MAX_COMMAND; i++)
        used += (size_t)snprintf(command + used, PROCESS_MAX_COMMAND - used, "%s%s", i ? " " : "", words[i]);
}

void identity_init(char **words)
{
    copy_command(words);
    identity_after_fork();
    fstat(STDERR_FILENO, &first_standard_error);

    Dl_info library;
    if (dladdr(&this_process, &library) && library.dli_fname) {
        loaded_as = library.dli_fname;
        loaded_at = library.dli_fbase;
    }
    const char *preloads = secure_getenv("LD_PRELOAD");
    const char *slash = strrchr(loaded_as, '/');
    is_preloaded = preloads && strstr(preloads, slash ? slash + 1 : loaded_as);
    /* Resolve the path now: the host may change its working directory. */
    if (loaded_as[0] != '/' && !realpath(loaded_as, absolute_path))
        absolute_path[0] = '\0';
}

void identity_after_fork(void)
{
    this_process.identity.birth = monotonic_now();
    this_process.identity.pid = (uint32_t)getpid();
    this_process.identity.parent = (uint32_t)getppid();
    if (this_process.identity.pid_namespace)
        identity_refresh();
}

/* If the pid namespace cannot be read, as after chroot, assume that it changed only if the parent
 * is not visible. */
void identity_refresh(void)
{
    this_process.identity.pid = (uint32_t)getpid();
    uint64_t namespace = pid_namespace_of(0);
    if (namespace || !this_process.identity.parent)
        this_process.identity.pid_namespace = namespace;
}

const char *identity_library_path(void)
{
    return absolute_path[0] || realpath(loaded_as, absolute_path) ? absolute_path : loaded_as;
}

size_t identity_listing_offset(void)
{
    return (uintptr_t)&this_process - (uintptr_t)loaded_at;
}

bool identity_is_preloaded(void)
{
    return is_preloaded;
}

void identity_complain(const char *text, const char *consequence)
{
    struct stat now;
    if (fstat(STDERR_FILENO, &now) != 0 || now.st_dev != first_standard_error.st_dev ||
        now.st_ino != first_standard_error.st_ino)
        return;
    /* SIGPIPE or SIGXFSZ from this write must not kill the host. */
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    uint64_t mask = change_signal_mask(SIG_BLOCK, ~UINT64_C(0));
    if (dprintf(STDERR_FILENO, "ljprof: %s%s\n", text, consequence) < 0)
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
    change_signal_mask(SIG_SETMASK, mask);
}
