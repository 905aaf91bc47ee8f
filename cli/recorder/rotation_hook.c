#include "cli/recorder/rotation_hook.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/allocate.h"
#include "cli/terminal/message.h"

/* The commands are children of a thread of their own, which keeps them apart from the profiled ones. */
struct rotation_hook {
    char *script;
    cpu_set_t processors; /* the recorder may be moved to fewer */
    pthread_t thread;
    bool has_thread, is_ending;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    ARRAY(char *) paths;
};

/* Standard output belongs to the profiled command, and Ctrl-C should not cut an upload short. */
static int spawn_shell(pid_t *child, char *const words[])
{
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    int error = posix_spawn(child, "/bin/sh", &files, &attributes, words, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static void run_command(const struct rotation_hook *hook, char *path)
{
    pid_t child = 0;
    int status = 0;
    sched_setaffinity(0, sizeof hook->processors, &hook->processors);
    int error = spawn_shell(&child, (char *[]){"sh", "-c", hook->script, "ljprof", path, NULL});
    if (error)
        print_warning("cannot run the --on-rotate command on %s: %s", path, strerror(error));
    else if (waitpid(child, &status, 0) == child && status != 0)
        print_warning("the --on-rotate command failed on %s (%s %d); the capture is kept", path,
                      WIFEXITED(status) ? "status" : "signal",
                      WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    free(path);
}

static char *next_path(struct rotation_hook *hook)
{
    pthread_mutex_lock(&hook->mutex);
    while (!hook->paths.count && !hook->is_ending)
        pthread_cond_wait(&hook->changed, &hook->mutex);
    char *path = hook->paths.count ? hook->paths.items[0] : NULL;
    if (path)
        memmove(hook->paths.items, hook->paths.items + 1, --hook->paths.count * sizeof(char *));
    pthread_mutex_unlock(&hook->mutex);
    return path;
}

static void *run_commands(void *hook)
{
    for (char *path; (path = next_path(hook));)
        run_command(hook, path);
    return NULL;
}

struct rotation_hook *rotation_hook_create(const char *command)
{
    struct rotation_hook *hook = allocate(1, sizeof *hook);
    bool places_path = strstr(command, "$1") || strstr(command, "${1") || strstr(command, "$@");
    hook->script = places_path ? copy_text(command) : format_text("%s \"$1\"", command);
    sched_getaffinity(0, sizeof hook->processors, &hook->processors);
    pthread_mutex_init(&hook->mutex, NULL);
    pthread_cond_init(&hook->changed, NULL);
    return hook;
}

static void start_thread(struct rotation_hook *hook)
{
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    hook->has_thread = pthread_create(&hook->thread, NULL, run_commands, hook) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

void rotation_hook_add(struct rotation_hook *hook, char *path)
{
    if (!hook->has_thread)
        start_thread(hook);
    pthread_mutex_lock(&hook->mutex);
    *ARRAY_PUSH(hook->paths) = path;
    pthread_cond_signal(&hook->changed);
    pthread_mutex_unlock(&hook->mutex);
}

void rotation_hook_destroy(struct rotation_hook *hook)
{
    pthread_mutex_lock(&hook->mutex);
    hook->is_ending = true;
    pthread_cond_signal(&hook->changed);
    pthread_mutex_unlock(&hook->mutex);
    if (hook->has_thread)
        pthread_join(hook->thread, NULL);
    else
        run_commands(hook);
    free(hook->paths.items);
    free(hook->script);
    free(hook);
}
