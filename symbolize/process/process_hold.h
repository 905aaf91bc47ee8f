/* Holds a process, or one of its threads, still while the caller reads it. A guardian does the holding, and
 * lets go at once if the caller is killed or suspended.
 *
 *     if (process_hold_begin(&hold, pid, 0, HOLD_GENTLY, SECOND, &refusal)) {
 *         read what hold.threads lead to;
 *         bool is_consistent = process_hold_end(&hold);
 *     }
 */
#pragma once

#include "inspect/arch/registers.h"
#include "symbolize/process/thread_status.h"

enum hold_manner {
    /* A thread whose timeout a stop would restart is left asleep, and may wake during the hold. */
    HOLD_GENTLY,
    /* Such a thread is stopped too, which delays that one timeout. For a second attempt. */
    HOLD_FIRMLY
};

enum hold_state {
    HELD_STOPPED,
    HELD_ASLEEP, /* only its PC and SP are known */
    NOT_HELD     /* it neither stopped nor slept in time, and no register is known */
};

struct held_thread {
    pid_t tid;
    enum hold_state state;
    char state_letter;       /* before the hold, as ps shows it */
    struct system_call call; /* in which it was waiting before the hold, if any */
    struct registers registers;
    uint64_t turns; /* how often a sleeper had been scheduled */
};

struct process_hold {
    ARRAY(struct held_thread) threads;
    uint64_t nanoseconds; /* how long it lasted, once it has ended */
    pid_t guardian;
    int link;
};

/* `tid` is one thread, or 0 for all. The hold ends by itself after `longest` nanoseconds. On failure there is
 * nothing to clean up, and `refusal` gets an error message, for the caller to free. */
bool process_hold_begin(struct process_hold *hold, pid_t pid, pid_t tid, enum hold_manner manner,
                        uint64_t longest, char **refusal);

/* Resumes the threads. Returns whether none has run since the hold began. The
 * caller frees hold->threads.items. */
bool process_hold_end(struct process_hold *hold);
