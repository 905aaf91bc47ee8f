/* Forwards the signals that ljprof gets to the command, so that it gets each exactly once.
 *
 * A signal to the whole process group has already reached the command, but nothing in a signal tells how it
 * was addressed. So a child process, the "witness", waits in the group:
 * a signal that it also got is not forwarded. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Each signal increments `doorbell`. */
void relay_start(_Atomic uint32_t *doorbell, bool with_witness);
void relay_stop(void);

/* The child gets the signal handling from before relay_start. */
pid_t relay_fork(void);

/* Deals with the signals that have come; `child` is 0 where there is none to take them.
 * If the child has stopped, this process stops too, until either is continued.
 * Returns whether one of them asks a program to end. */
bool relay_pass_on(pid_t child);

/* Ends this process as the wait status says. */
_Noreturn void relay_end_as(int status);
