#include "agent/api/writer_pump.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static _Thread_local bool is_pump __attribute__((tls_model("initial-exec")));

bool writer_pump_is_this_thread(void)
{
    return is_pump;
}

static void *run(void *argument)
{
    struct writer_pump *pump = argument;
    char bytes[16384];
    is_pump = true;
    for (;;) {
        ssize_t size = read(pump->descriptor, bytes, sizeof bytes);
        if (size == 0 || (size < 0 && errno != EINTR))
            return NULL;
        /* After a refusal the rest is still read, or the recorder would block. */
        if (size > 0 && !pump->has_failed)
            pump->has_failed = !pump->writer(pump->context, bytes, (size_t)size);
    }
}

/* The host's signals are for the host's threads. */
static int create_deaf_thread(struct writer_pump *pump)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&pump->thread, NULL, run, pump);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

int writer_pump_start(struct writer_pump *pump, ljprof_writer writer, void *context)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return -1;
    *pump = (struct writer_pump){.descriptor = ends[0], .writer = writer, .context = context};
    int failure = create_deaf_thread(pump);
    if (failure) {
        close(ends[0]);
        close(ends[1]);
        errno = failure;
        return -1;
    }
    pump->is_running = true;
    return ends[1];
}

bool writer_pump_finish(struct writer_pump *pump)
{
    if (!pump->is_running)
        return true;
    pthread_join(pump->thread, NULL);
    writer_pump_abandon(pump);
    return !pump->has_failed;
}

void writer_pump_abandon(struct writer_pump *pump)
{
    if (pump->is_running)
        close(pump->descriptor);
    pump->is_running = false;
}
