#include "cli/recorder/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/allocate.h"
#include "cli/recorder/relay.h"
#include "contract/option_text.h"
#include "contract/session_segment.h"

static int check_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0 ? 0 : errno;
}

/* As execvp searches. Returns 0 or an errno. */
static int find_program(const char *name, char **out)
{
    if (strchr(name, '/') || !*name) {
        *out = copy_text(name);
        return check_runnable(name);
    }
    const char *folders = getenv("PATH");
    int cause = ENOENT;
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        size_t length = strcspn(at, ":");
        char *path = format_text("%.*s/%s", length ? (int)length : 1, length ? at : ".", name);
        int error = check_runnable(path);
        if (!error) {
            *out = path;
            return 0;
        }
        if (error == EACCES && access(path, F_OK) == 0)
            cause = error;
        free(path);
        at += length;
        if (!*at)
            return cause;
    }
}

static const char *next_step(const char *name, int cause)
{
    if (cause == ENOENT && name[strcspn(name, "=/ ")] == '=')
        return "set variables before 'ljprof record', or put 'env' before them";
    if (cause == ENOENT && name[strcspn(name, "/ ")] == ' ')
        return "give the program and its arguments as separate words, with no quotes around them all";
    if (strlen(name) > 4 && strcmp(name + strlen(name) - 4, ".lua") == 0)
        return "put 'luajit' before a Lua script";
    return cause == ENOENT ? "check its name, and PATH" : "check that it is a program that you may run";
}

static int refuse_command(const struct launch *launch, int cause, struct option_error *error)
{
    const char *name = launch->words[0];
    option_error_set(error, "cannot run %s: %s; %s", name,
                     cause == ENOENT ? "command not found" : strerror(cause), next_step(name, cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
}

/* Beside the program in a build tree, or under the same prefix. */
static char *find_agent(struct option_error *error)
{
    static const char *const places[] = {"libljprof.so", "../lib/libljprof.so"};
    char *program = realpath("/proc/self/exe", NULL);
    char *agent = NULL;
    for (size_t i = 0; program && !agent && i < COUNT_OF(places); i++) {
        char *path = format_text("%.*s/%s", (int)(strrchr(program, '/') - program), program, places[i]);
        agent = realpath(path, NULL);
        free(path);
    }
    if (!agent)
        option_error_set(error, "cannot find libljprof.so beside %s or in ../lib from there: install both",
                         program ? program : "ljprof");
    free(program);
    return agent;
}

int launch_init(struct launch *launch, char **words, struct option_error *error)
{
    *launch = (struct launch){.words = words};
    int cause = find_program(words[0], &launch->program);
    return cause ? refuse_command(launch, cause, error) : 0;
}

int launch_find_agent(struct launch *launch, struct option_error *error)
{
    launch->agent = find_agent(error);
    if (launch->agent && strpbrk(launch->agent, ":;")) {
        option_error_set(error, "cannot preload %s: the loader splits paths at ':' and ';'; move ljprof",
                         launch->agent);
        return EXIT_RECORD_FAILED;
    }
    return launch->agent ? 0 : EXIT_RECORD_FAILED;
}

void launch_deinit(struct launch *launch)
{
    free(launch->program);
    free(launch->agent);
}

static void append_to_variable(const char *name, const char *text, size_t length)
{
    const char *old = getenv(name);
    char *value = format_text("%s%s%.*s", old ? old : "", old && *old ? ":" : "", (int)length, text);
    setenv(name, value, 1);
    free(value);
}

/* The agent goes last, because sanitizers must be first. A path in LD_PRELOAD cannot contain a space, but one
 * in LD_LIBRARY_PATH can. */
static void preload(const char *agent)
{
    const char *name = strrchr(agent, '/') + 1;
    if (strchr(agent, ' ')) {
        append_to_variable("LD_LIBRARY_PATH", agent, (size_t)(name - 1 - agent));
        agent = name;
    }
    append_to_variable("LD_PRELOAD", agent, strlen(agent));
}

/* The program may change its working directory before it uses a path. */
static void export_option(const struct recording_options *options, const struct recording_option *option)
{
    char variable[OPTION_VARIABLE_SIZE];
    char value[OPTION_TEXT_SIZE];
    recording_option_variable(option, variable);
    if (!recording_option_get(options, option, value)) {
        unsetenv(variable);
        return;
    }
    char *folder = option->kind == RECORDING_FILE && value[0] != '/' ? getcwd(NULL, 0) : NULL;
    char *whole = folder ? format_text("%s/%s", folder, value) : copy_text(value);
    setenv(variable, whole, 1);
    free(whole);
    free(folder);
}

static void become_command(const struct launch *launch)
{
    preload(launch->agent);
    execvp(launch->program, launch->words);
}

int launch_child(const struct launch *launch, const struct recording_options *options,
                 struct session *session, pid_t *child, struct option_error *error)
{
    char token[SESSION_TOKEN_SIZE];
    if (session)
        session_token(session, token);
    int report[2] = {-1, -1};
    *child = pipe2(report, O_CLOEXEC) == 0 ? relay_fork() : -1;
    int cause = errno;
    if (*child == 0) {
        if (session) {
            setenv(SESSION_VARIABLE, token, 1);
            export_option(options, recording_option_find("layout"));
            become_command(launch);
        } else {
            /* Yama lets only an ancestor trace, and the guardian is the command's sibling. */
            prctl(PR_SET_PTRACER, (long)getppid(), 0L, 0L, 0L);
            execvp(launch->program, launch->words);
        }
        cause = errno;
        _exit(write(report[1], &cause, sizeof cause) < 0 ? EXIT_RECORD_FAILED : EXIT_NOT_RUNNABLE);
    }
    close(report[1]);
    bool failed = *child < 0 || TEMP_FAILURE_RETRY(read(report[0], &cause, sizeof cause)) == sizeof cause;
    close(report[0]);
    if (!failed)
        return 0;
    if (*child < 0) {
        option_error_set(error, "cannot start a process for %s: %s", launch->words[0], strerror(cause));
        return EXIT_RECORD_FAILED;
    }
    waitpid(*child, NULL, 0);
    return refuse_command(launch, cause, error);
}

int launch_paused(const struct launch *launch, const struct recording_options *options,
                  struct option_error *error)
{
    unsetenv(SESSION_VARIABLE);
    for (const struct recording_option *option = recording_option_table; option->name; option++)
        export_option(options, option);
    become_command(launch);
    return refuse_command(launch, errno, error);
}
