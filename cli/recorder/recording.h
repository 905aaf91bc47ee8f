/* A recording in the foreground, of a command or of a running process: what `record` and `top` share.
 * While it lasts it catches signals, and passes them on to the command.
 *
 *     recording_start;  while (recording_step(r)) recorder_sleep(&r->recorder);
 *     recording_close;  recording_wait;  recording_deinit;
 */
#pragma once

#include "cli/recorder/launch.h"
#include "cli/recorder/recorder.h"

struct recording {
    struct recorder recorder;
    struct session *session;
    struct launch launch;
    char *command;
    pid_t process;      /* that was attached to, or 0 */
    pid_t child;        /* while the command runs */
    int status;         /* the command's wait status, once it has ended */
    uint64_t ended;     /* when it did */
    bool leaves_daemon; /* it has ended a while ago, and its descendants run on */
};

/* Starts `words`, or if that is NULL attaches to `process`. `descriptor` is as in recorder_plan, and
 * `options` must outlive the recording. Returns 0, or the status to exit with; then there is nothing to clean
 * up. */
int recording_start(struct recording *recording, const struct recording_options *options, int descriptor,
                    char **words, pid_t process, struct option_error *error);

/* Returns false when the recording should end: its processes have, its time is up, or Ctrl-C had no command
 * to go to. */
bool recording_step(struct recording *recording);

/* As recorder_close. */
bool recording_close(struct recording *recording);

/* Waits for a command that is still running. */
void recording_wait(struct recording *recording);

void recording_deinit(struct recording *recording);
