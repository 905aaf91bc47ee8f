/* Stops a thread of another process with ptrace, and lets it go so that the program cannot tell.
 *
 * A stop interrupts a system call as a signal does. Before the thread goes on, a call that failed with EINTR
 * is set to start again, and a read or write that was cut short is finished. A thread is traced only from its
 * stop until then. A restarted timeout begins anew, so do not stop a thread that is seen to wait, unless
 * system_call_resumes_exactly.
 *
 * A tracer that is suspended keeps the thread stopped, and one that is killed finishes no transfer.
 * So only a guardian (guardian.h) may use this. Other code uses process_hold.h. */
#pragma once

#include "symbolize/process/arch/traced_registers.h"

/* Initialise it to zero. */
struct thread_stopper {
    ARRAY(struct traced_thread) threads;
};

struct thread_stop {
    struct registers registers;
    bool is_in_system_call;
    uint64_t time; /* when the stop was noticed */
};

/* Asks the thread to stop. Returns 0 or an errno: ESRCH if it is gone or dying; for the others see
 * trace_refusal.h. */
int thread_stop_request(struct thread_stopper *stopper, const struct thread_status *status);

/* Waits until `deadline`, on the monotonic clock, for a requested stop. Returns 0 if the thread is held;
 * ETIMEDOUT if the request still stands; ESRCH if the thread is gone; ENOEXEC if it runs 32-bit code. */
int thread_stop_wait(struct thread_stopper *stopper, pid_t tid, uint64_t deadline, struct thread_stop *out);

/* Resumes a held thread, or withdraws a request. Call it once for every request. */
void thread_stop_release(struct thread_stopper *stopper, pid_t tid);

/* A released thread stays traced until it has stopped, or has finished a transfer. This services those
 * threads, and returns whether any is left. Call it after each SIGCHLD. */
bool thread_stopper_tend(struct thread_stopper *stopper);

/* Sleeps until a traced thread changes state, or until `deadline`. */
void thread_stopper_sleep(uint64_t deadline);

/* Releases every thread, and returns when none is traced. That takes as long as their transfers do. */
void thread_stopper_deinit(struct thread_stopper *stopper);
