/* The `ljprof record` that `top` runs and watches. */
#pragma once

#include "cli/options/command.h"

#include <sys/types.h>

struct top_recording {
    pid_t recorder; /* 0 once it has ended */
    int status;     /* an exit status, from then on */
    char *folder, *path;
    int capture; /* -1 until the file is there */
    int output;  /* what the program and the recorder print, or -1 after its end */
    char tail[64 << 10];
    size_t tail_size;
    bool tail_is_cut;
};

/* Returns false, having printed the error. */
bool top_recording_start(struct top_recording *recording, const struct arguments *arguments);

/* Neither blocks. The first keeps the end of the output. The second sees whether the capture has appeared,
 * and whether the recorder has ended. */
void top_recording_read_output(struct top_recording *recording);
void top_recording_check(struct top_recording *recording);

/* Ends the recorder if it still runs, which ends a command that it started. */
void top_recording_stop(struct top_recording *recording);

void top_recording_print_output(const struct top_recording *recording);
void top_recording_deinit(struct top_recording *recording);
