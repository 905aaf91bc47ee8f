#include "agent/lifecycle/recorder_link.h"

#include <errno.h>
#include <signal.h>

#include "agent/lifecycle/identity.h"
#include "agent/lifecycle/sandbox.h"
#include "contract/session_segment.h"

#define LONGEST_WAIT (20 * SECOND)
#define LONGEST_SILENCE (3 * SECOND)
#define NAP (50 * MILLISECOND)

struct session *recorder_link_create(enum session_origin origin, enum signal_choice signal,
                                     struct option_error *error)
{
    if (!sandbox_allows_session()) {
        option_error_set(error,
                         "a seccomp filter forbids shared memory or timers: allow shmget, shmat, shmctl, "
                         "mremap and the timer_ calls (@ipc and @timer for systemd)");
        return NULL;
    }
    struct session *session = session_create(origin, signal);
    if (!session)
        option_error_set(error, "cannot map shared memory: %s; check 'ulimit -v' and 'ipcs -l'",
                         strerror(errno));
    return session;
}

bool recorder_link_await(struct session *session, bool (*holds)(struct session *, uint32_t),
                         uint32_t argument)
{
    uint64_t deadline = monotonic_now() + LONGEST_WAIT;
    for (;;) {
        uint32_t news = session->news;
        if (holds(session, argument))
            return true;
        uint64_t now = monotonic_now();
        if (now > deadline || now > session->heartbeat + LONGEST_SILENCE)
            return false;
        session_sleep(&session->news, news, NAP);
    }
}

static bool take_failure(struct session *session, struct option_error *error)
{
    uint32_t failed = RECORDER_FAILED;
    if (!atomic_compare_exchange_strong(&session->recorder_state, &failed, RECORDER_ABSENT))
        return false;
    option_error_set(error, "%.*s", SESSION_MESSAGE_SIZE - 1, session->message);
    return true;
}

bool recorder_link_await_start(struct session *session, pid_t recorder, struct option_error *error)
{
    uint64_t deadline = monotonic_now() + LONGEST_WAIT;
    bool lives = true;
    for (;;) {
        uint32_t news = session->news;
        if (take_failure(session, error))
            return false;
        if (session->recorder_state != RECORDER_STARTING)
            return true;
        if (!lives || monotonic_now() > deadline)
            break;
        session_sleep(&session->news, news, NAP);
        lives = kill(recorder, 0) == 0 || errno != ESRCH;
    }
    session->recorder_state = RECORDER_ABSENT;
    return option_error_set(error, "the recorder did not start: check that 'ljprof --version' runs here");
}

static bool is_over(struct session *session, uint32_t unused)
{
    (void)unused;
    uint32_t state = session->recorder_state;
    return state == RECORDER_ABSENT || state == RECORDER_FAILED;
}

bool recorder_link_await_end(struct session *session)
{
    return recorder_link_await(session, is_over, 0);
}

bool recorder_link_stop(struct session *session, struct option_error *error)
{
    session->stop_wanted = true;
    session_wake(&session->doorbell);
    if (recorder_link_await_end(session))
        return !take_failure(session, error);
    session->epoch = 0;
    return option_error_set(error, "the recorder (process %d) does not answer, so the capture may be cut off",
                            session->recorder_pid);
}

static bool is_flushed(struct session *session, uint32_t request)
{
    return (int32_t)(session->flushes_done - request) >= 0 || is_over(session, 0);
}

void recorder_link_flush(struct session *session)
{
    if (is_over(session, 0))
        return;
    uint32_t request = atomic_fetch_add(&session->flushes_wanted, 1) + 1;
    session_wake(&session->doorbell);
    recorder_link_await(session, is_flushed, request);
}

void recorder_link_leave(struct session *session)
{
    /* When process 1 exits, the kernel kills its whole pid namespace, including the recorder. */
    if (getpid() == 1 && session->recorder_pid_namespace == pid_namespace_of(0))
        session->stop_wanted = true;
    session->leaving++;
    recorder_link_flush(session);
    session->leaving--;
    struct option_error error;
    if (take_failure(session, &error))
        identity_complain(error.text, "");
}

void recorder_link_exec_ahead(struct session *session)
{
    session->last_exec = monotonic_now();
    session->execs_pending++;
}

void recorder_link_exec_over(struct session *session)
{
    uint32_t pending = session->execs_pending;
    while (pending && !atomic_compare_exchange_weak(&session->execs_pending, &pending, pending - 1))
        continue;
}
