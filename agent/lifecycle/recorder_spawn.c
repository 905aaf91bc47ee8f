#include "agent/lifecycle/recorder_spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "agent/lifecycle/identity.h"
#include "agent/lifecycle/sessions.h"
#include "agent/linking/arch/kernel_calls.h"
#include "agent/state/allowed_calls.h"
#include "agent/state/signal_mask.h"
#include "contract/option_text.h"
#include "contract/session_segment.h"
#include "inspect/layout/child.h"

enum {
    CHILD_STACK_SIZE = 16 * 1024,
    MAX_WORDS = 64,
    WORD_SPACE = 6 * OPTION_TEXT_SIZE
};

/* The children share the host's memory, so they make raw system calls only. */
struct launch {
    _Alignas(16) char recorder_stack[CHILD_STACK_SIZE];
    _Alignas(16) char go_between_stack[CHILD_STACK_SIZE];
    char program[PATH_MAX];
    char text[WORD_SPACE];
    size_t text_used, word_count;
    char *words[MAX_WORDS];
    struct session *session;
    int output_descriptor;
    pid_t recorder;
    int error;
    char *environment[];
};

/* The intermediate child, which stays alive if the host is process 1. */
static pid_t lingering;

static bool find_program(char out[PATH_MAX])
{
    static const char *const places[] = {"ljprof", LJPROF_PROGRAM_FROM_LIBRARY};
    const char *library = identity_library_path();
    const char *slash = strrchr(library, '/');
    for (size_t i = 0; slash && i < sizeof places / sizeof *places; i++) {
        int length = snprintf(out, PATH_MAX, "%.*s/%s", (int)(slash - library), library, places[i]);
        if (length < PATH_MAX && access(out, X_OK) == 0)
            return true;
    }
    return false;
}

static void add_word(struct launch *launch, const char *prefix, const char *text)
{
    char *word = launch->text + launch->text_used;
    launch->words[launch->word_count++] = word;
    launch->text_used += (size_t)snprintf(word, WORD_SPACE - launch->text_used, "%s%s", prefix, text) + 1;
}

static void write_words(struct launch *launch, const struct recording_options *options)
{
    char value[OPTION_TEXT_SIZE];
    add_word(launch, "", launch->program);
    add_word(launch, "", "recorder");
    session_token(launch->session, value);
    add_word(launch, "--session=", value);
    (void)snprintf(value, sizeof value, "%d", getpid());
    add_word(launch, "--host=", value);
    if (launch->output_descriptor >= 0) {
        (void)snprintf(value, sizeof value, "%d", launch->output_descriptor);
        add_word(launch, "--descriptor=", value);
    }
    for (const struct recording_option *option = recording_option_table; option->name; option++) {
        if (!recording_option_get(options, option, value))
            continue;
        add_word(launch, "--", option->name);
        if (option->kind != RECORDING_FLAG)
            add_word(launch, "", value);
    }
}

static struct launch *allocate_launch(void)
{
    char **variables = environ;
    size_t count = 0;
    while (variables && variables[count])
        count++;
    struct launch *launch = calloc(1, sizeof *launch + (count + 1) * sizeof *launch->environment);
    for (size_t i = 0, kept = 0; launch && i < count; i++)
        if (strncmp(variables[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0 &&
            strncmp(variables[i], "LJPROF_", strlen("LJPROF_")) != 0)
            launch->environment[kept++] = variables[i];
    return launch;
}

/* The recorder closes the host's descriptors and unblocks its signals itself. */
static int become_recorder(void *argument)
{
    struct launch *launch = argument;
    if (launch->output_descriptor >= 0)
        syscall(SYS_fcntl, launch->output_descriptor, F_SETFD, 0L);
    syscall(SYS_execve, launch->program, launch->words, launch->environment);
    launch->error = errno;
    return 1;
}

static int start_orphan(void *argument)
{
    struct launch *launch = argument;
    syscall(SYS_setsid);
    launch->recorder = (pid_t)kernel_clone(become_recorder, launch->recorder_stack + CHILD_STACK_SIZE,
                                           CLONE_VM | CLONE_VFORK | SIGCHLD, launch);
    if (launch->recorder < 0)
        launch->error = -launch->recorder;
    return 0;
}

/* Process 1 inherits every orphan, so under it the intermediate child stays alive as the recorder's parent,
 * in a copy of the memory. It has no exit signal, which hides it from wait(). */
static int start_and_linger(void *argument)
{
    struct launch *launch = argument;
    start_orphan(launch);
    session_detach(launch->session);
    if (startup_session())
        session_detach(startup_session());
    close_all_descriptors(sysconf(_SC_OPEN_MAX));
    if (launch->recorder > 0)
        syscall(SYS_wait4, launch->recorder, NULL, 0L, NULL);
    return 0;
}

static void run_go_between(struct launch *launch)
{
    void *stack = launch->go_between_stack + CHILD_STACK_SIZE;
    if (getpid() == 1) {
        launch->recorder = lingering = clone(start_and_linger, stack, 0, launch);
        launch->error = lingering < 0 ? errno : 0;
        return;
    }
    int is_subreaper = 0;
    if (calls_are_allowed(CALLS_CONTROL) && prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper, 0L, 0L, 0L) == 0 &&
        is_subreaper)
        prctl(PR_SET_CHILD_SUBREAPER, 0L, 0L, 0L, 0L);
    pid_t go_between = (pid_t)kernel_clone(start_orphan, stack, CLONE_VM | CLONE_VFORK, launch);
    if (go_between < 0)
        launch->error = -go_between;
    else
        waitpid(go_between, NULL, (int)__WCLONE);
    if (is_subreaper)
        prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L);
}

static pid_t launch_recorder(struct launch *launch, const struct recording_options *options,
                             struct option_error *error)
{
    if (!find_program(launch->program)) {
        option_error_set(error, "cannot find the program ljprof beside %s or at %s from there: install both",
                         identity_library_path(), LJPROF_PROGRAM_FROM_LIBRARY);
        return -1;
    }
    if (!children_share_our_namespace()) {
        option_error_set(error, "cannot start the recorder, because this process's children get a new PID "
                                "namespace: use 'ljprof record', or 'unshare --fork'");
        return -1;
    }
    write_words(launch, options);
    launch->session->stop_wanted = false;
    launch->session->recorder_state = RECORDER_STARTING;
    uint64_t mask = change_signal_mask(SIG_BLOCK, ~UINT64_C(0));
    run_go_between(launch);
    change_signal_mask(SIG_SETMASK, mask);
    if (!launch->error && launch->recorder > 0)
        return launch->recorder;
    launch->session->recorder_state = RECORDER_ABSENT;
    option_error_set(error, "cannot start %s: %s", launch->program, strerror(launch->error));
    return -1;
}

pid_t recorder_spawn(struct session *session, const struct recording_options *options, int output_descriptor,
                     struct option_error *error)
{
    recorder_reap();
    struct launch *launch = allocate_launch();
    if (!launch) {
        option_error_set(error, "cannot start the recorder: out of memory");
        return -1;
    }
    launch->session = session;
    launch->output_descriptor = output_descriptor;
    pid_t recorder = launch_recorder(launch, options, error);
    free(launch);
    return recorder;
}

void recorder_reap(void)
{
    enum {
        TRIES = 1000
    };
    struct timespec pause = to_timespec(MILLISECOND);
    for (int i = 0; i < TRIES && lingering > 0 && waitpid(lingering, NULL, (int)__WCLONE | WNOHANG) == 0; i++)
        nanosleep(&pause, NULL);
    lingering = 0;
}
