/* A thread that reads the recorder's output from a pipe and passes it to the host's callback. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "ljprof/ljprof.h"

struct writer_pump {
    bool is_running;
    bool has_failed; /* the callback refused some bytes */
    int ends[2];
    ino_t inode; /* of the pipe; 0 before there is one */
    pthread_t thread;
    ljprof_writer writer;
    void *context;
};

/* Returns the pipe's other end, which the caller closes, or -1 and errno. */
int writer_pump_start(struct writer_pump *pump, ljprof_writer writer, void *context);

/* Waits until the other end is closed everywhere. Returns whether the callback took every byte. */
bool writer_pump_finish(struct writer_pump *pump);

/* Whether the caller is on the pump's thread, that is, inside the callback. */
bool writer_pump_is_this_thread(void);

/* In the child of a fork, which has no such thread, and must not keep the pipe open. */
void writer_pump_abandon(struct writer_pump *pump);
