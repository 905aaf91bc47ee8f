/* A recording in the foreground, of a command or of a running process: what `record` and `top` share.
 * While it lasts it catches signals, and passes them on to the command.
 *
 *     recording_start;  while (recording_step(r)) recorder_sleep(&r->recorder);
 *     recording_close;  recording_wait;  recording_deinit;
 */
#pragma once

#include "cli/recorder/launch.h"
#include "cli/recorder/recorder.h"
#include "cli/sources/choice.h"

struct recording_request {
    struct recording_options options;
    char **words; /* the command; or NULL, and then `process` is attached to */
    pid_t process;
    enum sampler_choice sampler;
    bool frequency_is_given;
};

struct recording {
    struct recorder recorder;
    struct recording_request request;
    struct session *session;                  /* NULL if it records from outside */
    _Atomic uint32_t *doorbell, own_doorbell; /* signals wake the session's, if there is one */
    struct launch launch;
    char *command;
    pid_t process;      /* that was attached to, or 0 */
    pid_t child;        /* while the command runs */
    int status;         /* the command's wait status, once it has ended */
    uint64_t ended;     /* when it did */
    bool leaves_daemon; /* it has ended a while ago, and its descendants run on */
};

/* Returns 0, or the status to exit with; then there is nothing to clean up. `recording` must not move. */
int recording_start(struct recording *recording, const struct recording_request *request,
                    struct option_error *error);

/* Returns false when the recording should end: its processes have exited, its time is up, or Ctrl-C came with
 * no command to forward it to. */
bool recording_step(struct recording *recording);

/* As recorder_close. */
bool recording_close(struct recording *recording);

/* Waits for a command that is still running. */
void recording_wait(struct recording *recording);

void recording_deinit(struct recording *recording);
