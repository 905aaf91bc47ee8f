/* Makes every call that a stop from outside could spoil, each in a thread that works just before it.
 * It runs until its standard input ends, and prints a line for each kind: its name, rounds and faults. */
#include <errno.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    TRANSFER = 1 << 19
};
/* A wait that takes this long has had its timeout restarted again and again. */
#define ENDLESS (20 * SECOND)

static atomic_bool is_over;
static atomic_uint signals_taken;
static uint8_t pattern[TRANSFER];
static int events, silent[2], through_pipe[2], through_socket[2], zeroes;

static void work(void)
{
    for (uint64_t end = monotonic_now() + MILLISECOND / 20; monotonic_now() < end;)
        continue;
}

static bool took(uint64_t start, uint64_t timeout)
{
    uint64_t time = monotonic_now() - start;
    return time >= timeout && time < ENDLESS;
}

static bool epoll_times_out(void)
{
    struct epoll_event event;
    uint64_t start = monotonic_now();
    return epoll_wait(events, &event, 1, 1) == 0 && took(start, MILLISECOND);
}

static bool long_epoll_times_out(void)
{
    struct epoll_event event;
    uint64_t start = monotonic_now();
    return epoll_wait(events, &event, 1, 150) == 0 && took(start, 150 * MILLISECOND);
}

static bool signal_wait_times_out(void)
{
    sigset_t never;
    sigemptyset(&never);
    sigaddset(&never, SIGUSR2);
    uint64_t start = monotonic_now();
    return sigtimedwait(&never, NULL, &(struct timespec){.tv_nsec = MILLISECOND / 2}) < 0 &&
           errno == EAGAIN && took(start, MILLISECOND / 2);
}

static bool socket_times_out(void)
{
    char byte;
    return recv(silent[0], &byte, 1, 0) < 0 && errno == EAGAIN;
}

static bool write_is_whole(void)
{
    return write(through_pipe[1], pattern, TRANSFER) == TRANSFER && usleep(4000) == 0;
}

static bool list_is_whole(void)
{
    struct iovec parts[] = {{pattern, 1000}, {pattern + 1000, TRANSFER - 1000}};
    return writev(through_socket[1], parts, 2) == TRANSFER && usleep(4000) == 0;
}

static bool device_read_is_whole(void)
{
    static uint8_t bytes[TRANSFER];
    return read(zeroes, bytes, TRANSFER) == TRANSFER && getrandom(bytes, TRANSFER / 8, 0) == TRANSFER / 8 &&
           usleep(2000) == 0;
}

static void count_signal(int number)
{
    (void)number;
    signals_taken++;
}

/* Real-time signals queue, so each that is sent must come exactly once. */
static bool signals_come_once(void)
{
    enum {
        COUNT = 20
    };
    unsigned before = signals_taken;
    for (int i = 0; i < COUNT; i++)
        pthread_kill(pthread_self(), SIGRTMIN);
    return signals_taken - before == COUNT && usleep(1000) == 0;
}

static void do_nothing(int number)
{
    (void)number;
}

/* The signal can come only during the wait, so the wait must fail, however a stop falls around the two. */
static bool signal_ends_wait(void)
{
    sigset_t alarm, none;
    sigemptyset(&none);
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM, ._sigev_un._tid = gettid()};
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
        return false;
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = MILLISECOND / 2}, NULL);
    bool has_failed =
        epoll_pwait(events, &(struct epoll_event){0}, 1, ENDLESS / MILLISECOND, &none) < 0 && errno == EINTR;
    timer_delete(timer);
    return has_failed;
}

static struct kind {
    const char *name;
    bool (*holds)(void);
    atomic_uint rounds, faults;
    pthread_t thread;
} kinds[] = {{.name = "epoll", .holds = epoll_times_out},
             {.name = "long-epoll", .holds = long_epoll_times_out},
             {.name = "sigtimedwait", .holds = signal_wait_times_out},
             {.name = "socket-timeout", .holds = socket_times_out},
             {.name = "write", .holds = write_is_whole},
             {.name = "writev", .holds = list_is_whole},
             {.name = "device", .holds = device_read_is_whole},
             {.name = "signals", .holds = signals_come_once},
             {.name = "interrupted", .holds = signal_ends_wait}},
  pipe_reader = {.name = "pipe-content"}, socket_reader = {.name = "waitall"};

static void *repeat(void *argument)
{
    struct kind *kind = argument;
    for (; !is_over; kind->rounds++) {
        work();
        kind->faults += !kind->holds();
    }
    return NULL;
}

static void *read_pipe(void *argument)
{
    static uint8_t bytes[TRANSFER];
    size_t at = 0;
    for (ssize_t size; (size = read(through_pipe[0], bytes, TRANSFER - at)) != 0; pipe_reader.rounds++) {
        pipe_reader.faults += size < 0 || memcmp(bytes, pattern + at, (size_t)size) != 0;
        at = (at + (size_t)(size > 0 ? size : 0)) % TRANSFER;
    }
    return argument;
}

static void *read_socket(void *argument)
{
    static uint8_t bytes[TRANSFER];
    for (ssize_t size; (size = recv(through_socket[0], bytes, TRANSFER, MSG_WAITALL)) != 0;
         socket_reader.rounds++)
        socket_reader.faults += size != TRANSFER || memcmp(bytes, pattern, TRANSFER) != 0;
    return argument;
}

static void print_kind(const struct kind *kind)
{
    printf("%s %u %u\n", kind->name, kind->rounds, kind->faults);
}

int main(void)
{
    const size_t count = sizeof kinds / sizeof *kinds;
    lua_close(luaL_newstate());
    for (size_t i = 0; i < TRANSFER; i++)
        pattern[i] = (uint8_t)(i % 251);
    events = epoll_create1(0);
    zeroes = open("/dev/zero", O_RDONLY);
    if (pipe(through_pipe) || socketpair(AF_UNIX, SOCK_STREAM, 0, through_socket) ||
        socketpair(AF_UNIX, SOCK_STREAM, 0, silent) ||
        setsockopt(silent[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 1000},
                   sizeof(struct timeval)))
        return 1;
    (void)signal(SIGALRM, do_nothing);
    (void)signal(SIGRTMIN, count_signal);
    pthread_create(&pipe_reader.thread, NULL, read_pipe, NULL);
    pthread_create(&socket_reader.thread, NULL, read_socket, NULL);
    for (size_t i = 0; i < count; i++)
        pthread_create(&kinds[i].thread, NULL, repeat, &kinds[i]);
    puts("ready");
    (void)fflush(stdout);
    while (getchar() != EOF)
        continue;
    is_over = true;
    for (size_t i = 0; i < count; i++) {
        pthread_join(kinds[i].thread, NULL);
        print_kind(&kinds[i]);
    }
    close(through_pipe[1]);
    close(through_socket[1]);
    pthread_join(pipe_reader.thread, NULL);
    pthread_join(socket_reader.thread, NULL);
    print_kind(&pipe_reader);
    print_kind(&socket_reader);
    return 0;
}
