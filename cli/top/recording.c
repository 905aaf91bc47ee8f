#include "cli/top/recording.h"

#include "base/allocate.h"
#include "cli/recorder/own_recording.h"
#include "cli/support/environment.h"
#include "cli/support/shell_status.h"
#include "cli/terminal/message.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_MILLISECONDS = 20,
    POLLS_BEFORE_KILLING = 250,
};

__attribute__((noreturn)) static void become_recorder(const char *path, const struct arguments *arguments,
                                                      int output)
{
    const char *process = option_text(arguments, "attach");
    char **words = own_recording_words(path, arguments,
                                       (const char *[]){"--sampler", option_text(arguments, "sampler"),
                                                        process ? "--pid" : NULL, process, NULL},
                                       arguments->operands);

    /* Detach from the terminal, which top now owns, but do not outlive top if it is killed. */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    own_recording_clear_variables();
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execv(words[0], words);
    print_error("cannot start the recorder: %s", strerror(errno));
    _exit(EXIT_RECORD_FAILED);
}

bool top_recording_start(struct top_recording *recording, const struct arguments *arguments)
{
    const char *parent = temporary_folder();
    *recording = (struct top_recording){
        .capture = -1, .output = -1, .folder = format_text("%s/ljprof-top-XXXXXX", parent)};
    if (!mkdtemp(recording->folder)) {
        print_error("cannot make a folder in %s: %s: set TMPDIR to another", parent, strerror(errno));
        return false;
    }
    recording->path = format_text("%s/top.data", recording->folder);
    int ends[2];
    pid_t recorder = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (recorder < 0) {
        print_error("cannot start the recorder: %s", strerror(errno));
        return false;
    }
    if (recorder == 0)
        become_recorder(recording->path, arguments, ends[1]);
    close(ends[1]);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    recording->recorder = recorder;
    recording->output = ends[0];
    return true;
}

void top_recording_read_output(struct top_recording *recording)
{
    const size_t half = sizeof recording->tail / 2;
    /* Bounded, so that a program that prints without end cannot keep the screen from being drawn. */
    for (int round = 0; round < 8 && recording->output >= 0; round++) {
        if (recording->tail_size == sizeof recording->tail) {
            memcpy(recording->tail, recording->tail + half, half);
            recording->tail_size = half;
            recording->tail_is_cut = true;
        }
        ssize_t size = read(recording->output, recording->tail + recording->tail_size,
                            sizeof recording->tail - recording->tail_size);
        if (size < 0)
            return;
        recording->tail_size += (size_t)size;
        if (size == 0) {
            close(recording->output);
            recording->output = -1;
        }
    }
}

static void remove_names(const struct top_recording *recording)
{
    unlink(recording->path);
    rmdir(recording->folder);
}

void top_recording_check(struct top_recording *recording)
{
    int status;
    if (recording->recorder && waitpid(recording->recorder, &status, WNOHANG) > 0) {
        recording->recorder = 0;
        recording->status = shell_status(status);
    }
    if (recording->capture >= 0)
        return;
    recording->capture = open(recording->path, O_RDONLY | O_CLOEXEC);
    /* Once both processes have it open, unlink it, so that nothing is left behind however top ends. */
    if (recording->capture >= 0)
        remove_names(recording);
}

void top_recording_stop(struct top_recording *recording)
{
    if (recording->recorder)
        kill(recording->recorder, SIGTERM);
    for (int polls = 0; recording->recorder; polls++) {
        if (polls == POLLS_BEFORE_KILLING)
            kill(-recording->recorder, SIGKILL);
        poll(NULL, 0, POLL_MILLISECONDS);
        top_recording_read_output(recording);
        top_recording_check(recording);
    }
    top_recording_read_output(recording);
}

void top_recording_print_output(const struct top_recording *recording)
{
    if (recording->tail_is_cut)
        print_warning("only the end of the program's output was kept");
    fwrite(recording->tail, 1, recording->tail_size, stdout);
    if (recording->tail_size && recording->tail[recording->tail_size - 1] != '\n')
        fputc('\n', stdout);
    fflush(stdout);
}

void top_recording_deinit(struct top_recording *recording)
{
    if (recording->capture >= 0)
        close(recording->capture);
    else if (recording->path)
        remove_names(recording);
    if (recording->output >= 0)
        close(recording->output);
    free(recording->path);
    free(recording->folder);
}
