#include "agent/api/writer_pump.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/lifecycle/life.h"
#include "base/clock.h"

static _Thread_local bool is_pump;

bool writer_pump_is_this_thread(void)
{
    return is_pump;
}

/* The host may have closed the descriptor and reused its number. */
static bool is_our_pipe(const struct writer_pump *pump, int descriptor)
{
    struct stat status;
    return pump->inode && fstat(descriptor, &status) == 0 && S_ISFIFO(status.st_mode) &&
           status.st_ino == pump->inode;
}

static void *run(void *argument)
{
    struct writer_pump *pump = argument;
    char bytes[16384];
    is_pump = true;
    while (is_our_pipe(pump, pump->ends[0])) {
        ssize_t size = read(pump->ends[0], bytes, sizeof bytes);
        if (size == 0 || (size < 0 && errno != EINTR))
            return NULL;
        /* After the callback fails, keep draining the pipe, or the recorder would block. */
        if (size > 0 && !pump->has_failed)
            pump->has_failed = !pump->writer(pump->context, bytes, (size_t)size);
    }
    pump->has_failed = true;
    return NULL;
}

/* Starts the thread with all signals blocked, so that it never takes one that is meant for the host. */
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

/* Hold the lock, so that no fork inherits the pipe before its descriptors are stored in `pump`. */
static bool open_pipe(struct writer_pump *pump)
{
    struct stat status;
    bool is_locked = life_lock(SECOND);
    if (pipe2(pump->ends, O_CLOEXEC) == 0 && fstat(pump->ends[0], &status) == 0)
        pump->inode = status.st_ino;
    if (is_locked)
        life_unlock();
    return pump->inode != 0;
}

int writer_pump_start(struct writer_pump *pump, ljprof_writer writer, void *context)
{
    *pump = (struct writer_pump){.writer = writer, .context = context};
    if (!open_pipe(pump))
        return -1;
    int failure = create_deaf_thread(pump);
    if (failure) {
        writer_pump_abandon(pump);
        errno = failure;
        return -1;
    }
    pump->is_running = true;
    return pump->ends[1];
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
    for (int i = 0; i < 2; i++)
        if (is_our_pipe(pump, pump->ends[i]))
            close(pump->ends[i]);
    pump->is_running = false;
}
