/* Each call is half done, and waiting, when its thread is stopped. It must end as it does with no stop. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "symbolize/process/process_hold.h"
#include "symbolize/process/thread_stop.h"

enum {
    SIZE = 1 << 16,
    MESSAGE_COUNT = 16,
    FAILED = 1,
    UNAVAILABLE = 2
};

/* The caller has `own`, and its peer `other`. */
static int own, other;
static char bytes[SIZE];
static _Atomic bool *is_calling;

static void connect_locally(int type)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, type, 0, ends), 0);
    own = ends[0];
    other = ends[1];
    setsockopt(own, SOL_SOCKET, SO_SNDBUF, &(int){SIZE / 8}, sizeof(int));
}

static void connect_stream(void)
{
    connect_locally(SOCK_STREAM);
}

static void connect_packets(void)
{
    connect_locally(SOCK_SEQPACKET);
}

static void connect_tcp(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    own = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){SIZE / 16}, sizeof(int));
    setsockopt(own, SOL_SOCKET, SO_SNDBUF, &(int){SIZE / 16}, sizeof(int));
    assert_int_equal(bind(listener, (void *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(getsockname(listener, (void *)&address, &(socklen_t){sizeof address}), 0);
    assert_int_equal(connect(own, (void *)&address, sizeof address), 0);
    other = accept(listener, NULL, NULL);
    close(listener);
}

static void drain(void)
{
    while (read(other, bytes, SIZE) > 0)
        continue;
}

static void send_a_byte(void)
{
    send(other, "", 1, MSG_NOSIGNAL);
}

static void send_slowly(void)
{
    while (send(other, "", 1, MSG_NOSIGNAL) == 1)
        usleep(2000);
}

static void reset(void)
{
    setsockopt(other, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close(other);
    other = -1;
}

static bool splice_moves_the_whole_pipe(void)
{
    int ends[2];
    if (pipe(ends) != 0 || write(ends[1], bytes, SIZE) != SIZE)
        return false;
    *is_calling = true;
    return splice(ends[0], NULL, own, NULL, (size_t)2 * SIZE, 0) == SIZE;
}

static void list_messages(struct mmsghdr list[MESSAGE_COUNT])
{
    static struct iovec buffer = {bytes, SIZE / MESSAGE_COUNT};
    for (int i = 0; i < MESSAGE_COUNT; i++)
        list[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &buffer, .msg_iovlen = 1}};
    *is_calling = true;
}

static bool sendmmsg_sends_all(void)
{
    struct mmsghdr list[MESSAGE_COUNT];
    list_messages(list);
    return sendmmsg(own, list, MESSAGE_COUNT, 0) == MESSAGE_COUNT && list[MESSAGE_COUNT - 1].msg_len;
}

static bool recvmmsg_receives_all(void)
{
    struct mmsghdr list[MESSAGE_COUNT];
    send(other, "two", 3, 0);
    list_messages(list);
    return recvmmsg(own, list, 2, 0, NULL) == 2 && list[0].msg_len == 3 && list[1].msg_len == 1;
}

static bool io_getevents_waits_for_all(void)
{
    aio_context_t context = 0;
    struct iocb writable = {
        .aio_data = 1, .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = (uint32_t)own, .aio_buf = POLLOUT};
    struct iocb readable = {
        .aio_data = 2, .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = (uint32_t)own, .aio_buf = POLLIN};
    struct io_event events[2] = {0};
    if (syscall(SYS_io_setup, 2L, &context) != 0)
        _exit(UNAVAILABLE);
    syscall(SYS_io_submit, context, 2L, (struct iocb *[]){&writable, &readable});
    *is_calling = true;
    return syscall(SYS_io_getevents, context, 2L, 2L, events, NULL) == 2 && events[0].data == 1 &&
           events[1].data == 2;
}

/* Submits two requests, and waits for both. Returns the number of completions. */
static uint32_t run_on_ring(struct io_uring_sqe first, struct io_uring_sqe second)
{
    struct io_uring_params layout = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 2L, &layout);
    if (ring < 0)
        _exit(UNAVAILABLE);
    size_t size = (size_t)getpagesize(), word = sizeof(uint32_t);
    volatile uint32_t *words = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *requests =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    requests[0] = first;
    requests[1] = second;
    words[layout.sq_off.array / word + 1] = 1;
    words[layout.sq_off.tail / word] = 2;
    *is_calling = true;
    long submitted = syscall(SYS_io_uring_enter, (long)ring, 2L, 2L, (long)IORING_ENTER_GETEVENTS, NULL, 0L);
    return submitted == 2 ? words[layout.cq_off.tail / word] : 0;
}

static struct io_uring_sqe poll_for(uint16_t events)
{
    return (struct io_uring_sqe){.opcode = IORING_OP_POLL_ADD, .fd = own, .poll_events = events};
}

static bool io_uring_waits_for_all(void)
{
    return run_on_ring(poll_for(POLLOUT), poll_for(POLLIN)) == 2;
}

/* It fails by hanging, which ctest ends. */
static bool a_timeout_ends_a_transfer_that_goes_on_slowly(void)
{
    setsockopt(own, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 100000}, sizeof(struct timeval));
    send_a_byte();
    *is_calling = true;
    ssize_t size = recv(own, bytes, SIZE, MSG_WAITALL);
    return size > 0 && size < SIZE;
}

static bool a_reset_is_an_error_and_no_sigpipe(void)
{
    send_a_byte();
    close(other);
    *is_calling = true;
    return (recv(own, bytes, 2, MSG_WAITALL) < 0 || write(own, bytes, 1) < 0) && errno == ECONNRESET;
}

static bool epoll_gets_its_event(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int events = epoll_create1(0);
    epoll_ctl(events, EPOLL_CTL_ADD, own, &event);
    *is_calling = true;
    return epoll_wait(events, &event, 1, -1) == 1;
}

struct scenario {
    void (*connect)(void);
    bool (*call)(void);
    void (*answer)(void);
    bool survives_careless_stop;
};

static void await_sleep(pid_t caller)
{
    struct thread_status status = {.pid = caller, .tid = caller};
    while (thread_status_state(&status) != 'Z' && !(*is_calling && thread_status_state(&status) == 'S'))
        usleep(1000);
}

static pid_t start_caller(bool (*call)(void))
{
    *is_calling = false;
    pid_t caller = fork();
    if (!caller) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for Yama: the tracer is its sibling */
        _exit(call() ? 0 : FAILED);
    }
    close(own);
    await_sleep(caller);
    return caller;
}

/* These run in a process of their own, and close `done` when the stop is over. */
static void no_stop(pid_t caller, int done)
{
    (void)caller;
    (void)done;
}

static void careless_stop(pid_t caller, int done)
{
    (void)done;
    if (ptrace(PTRACE_SEIZE, caller, 0L, 0L) == 0 && ptrace(PTRACE_INTERRUPT, caller, 0L, 0L) == 0)
        waitpid(caller, NULL, __WALL);
}

static void hold(struct thread_stopper *stopper, pid_t caller)
{
    struct thread_stop stop;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    if (thread_stop_request(stopper, &(struct thread_status){.pid = caller, .tid = caller}) == 0)
        thread_stop_wait(stopper, caller, monotonic_now() + 60 * SECOND, &stop);
}

static void our_stop(pid_t caller, int done)
{
    struct thread_stopper stopper = {0};
    hold(&stopper, caller);
    thread_stop_release(&stopper, caller);
    while (thread_stopper_tend(&stopper) &&
           thread_status_state(&(struct thread_status){.pid = caller, .tid = caller}) != 'S')
        usleep(1000);
    close(done);
    thread_stopper_deinit(&stopper);
}

static void stop_of_a_tracer_that_is_killed(pid_t caller, int done)
{
    (void)done;
    hold(&(struct thread_stopper){0}, caller);
    kill(getpid(), SIGKILL);
}

/* Returns the caller's status. */
static int outcome(const struct scenario *scenario, void (*stop)(pid_t caller, int done))
{
    int done[2], status = -1;
    scenario->connect();
    pid_t caller = start_caller(scenario->call);
    assert_int_equal(pipe(done), 0);
    pid_t tracer = fork();
    if (!tracer) {
        close(other);
        stop(caller, done[1]);
        _exit(0);
    }
    close(done[1]);
    assert_int_equal(read(done[0], bytes, 1), 0);
    await_sleep(caller);
    scenario->answer();
    waitpid(tracer, NULL, 0);
    waitpid(caller, &status, 0);
    close(done[0]);
    close(other);
    return status;
}

static void check(void **state)
{
    const struct scenario *scenario = *state;
    int alone = outcome(scenario, no_stop);
    if (WEXITSTATUS(alone) == UNAVAILABLE)
        skip();
    assert_int_equal(alone, 0);
    assert_int_equal(outcome(scenario, careless_stop) == 0, scenario->survives_careless_stop);
    assert_int_equal(outcome(scenario, our_stop), 0);
}

static void a_wait_goes_on_if_the_tracer_is_killed_in_the_stop(void **state)
{
    (void)state;
    const struct scenario scenario = {connect_stream, epoll_gets_its_event, send_a_byte, false};
    assert_int_equal(outcome(&scenario, stop_of_a_tracer_that_is_killed), 0);
}

static bool use_a_worker(void)
{
    return run_on_ring((struct io_uring_sqe){.opcode = IORING_OP_FSYNC, .fd = own}, poll_for(POLLIN)) == 2;
}

static void the_kernels_workers_are_not_stopped(void **state)
{
    (void)state;
    connect_stream();
    pid_t caller = start_caller(use_a_worker);
    pid_list tids = process_threads(caller);
    struct process_hold held = {0};
    char *refusal = NULL;
    if (process_hold_begin(&held, caller, 0, HOLD_FIRMLY, 60 * SECOND, &refusal))
        process_hold_end(&held);
    int status = -1;
    send_a_byte();
    waitpid(caller, &status, 0);
    free(refusal);
    free(tids.items);
    free(held.threads.items);
    if (WEXITSTATUS(status) == UNAVAILABLE)
        skip();
    assert_int_equal(tids.count, 2);
    assert_int_equal(held.threads.count, 1);
}

#define SCENARIO(connect, call, answer, survives)                                                            \
    (struct CMUnitTest)                                                                                      \
    {                                                                                                        \
        .name = #call, .test_func = check, .initial_state = &(struct scenario)                               \
        {                                                                                                    \
            connect, call, answer, survives                                                                  \
        }                                                                                                    \
    }

int main(void)
{
    is_calling = mmap(NULL, sizeof *is_calling, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const struct CMUnitTest tests[] = {
        SCENARIO(connect_tcp, splice_moves_the_whole_pipe, drain, false),
        SCENARIO(connect_packets, sendmmsg_sends_all, drain, false),
        SCENARIO(connect_packets, recvmmsg_receives_all, send_a_byte, false),
        SCENARIO(connect_stream, io_getevents_waits_for_all, send_a_byte, false),
        SCENARIO(connect_stream, io_uring_waits_for_all, send_a_byte, false),
        SCENARIO(connect_stream, epoll_gets_its_event, send_a_byte, false),
        SCENARIO(connect_tcp, a_timeout_ends_a_transfer_that_goes_on_slowly, send_slowly, true),
        SCENARIO(connect_tcp, a_reset_is_an_error_and_no_sigpipe, reset, false),
        cmocka_unit_test(a_wait_goes_on_if_the_tracer_is_killed_in_the_stop),
        cmocka_unit_test(the_kernels_workers_are_not_stopped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
