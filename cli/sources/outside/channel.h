/* The messages between the recorder and its guardian, over a stream socket. Neither side ever waits. */
#pragma once

#include <sys/types.h>

#include "base/allocate.h"
#include "contract/record_owner.h"
#include "contract/session.h"

/* A lower type is a record of contract/record_types.h, for the decoder. */
enum message_type {
    MESSAGE_BUILD = 1000,  /* a known_build, in either direction */
    MESSAGE_WATCH,         /* to the guardian: a thread_identity */
    MESSAGE_THREAD,        /* a thread_identity: the thread is sampled from `time` on, or has a new name */
    MESSAGE_THREAD_END,    /* it is sampled no more from `time` on */
    MESSAGE_PROCESS_END,   /* after those of its threads; it may come again as another program */
    MESSAGE_SHORT_THREADS, /* much CPU time has gone to threads that were never seen */
    MESSAGE_FINISHED,      /* the last one */
    MESSAGE_COUNTS,        /* an outside_counts, since the last one */
    MESSAGE_NOTICE         /* a text, with its NUL */
};

/* The payload follows, padded to 8 bytes. */
struct message {
    uint32_t type, size;
    pid_t pid, tid;
    uint64_t time;
};

struct thread_identity {
    struct record_process process;
    struct record_thread thread;
};

struct outside_counts {
    struct ring_counts pauses; /* the handler's fields count how long threads were held */
    uint64_t longest_pause;
    uint64_t cpu_nanoseconds; /* the guardian's own */
};

struct byte_queue {
    uint8_t *bytes;
    size_t start, end, capacity;
};

struct channel {
    int socket;
    bool is_closed; /* by the other side */
    struct byte_queue out, in;
};

void channel_deinit(struct channel *channel);

void channel_put(struct channel *channel, struct message message, const void *payload);
/* Sends what the socket takes, and returns how many bytes are left. */
size_t channel_send(struct channel *channel);

/* Returns whether anything came. */
bool channel_receive(struct channel *channel);
/* Gives the payload of the next whole message that was received, until the next call; or NULL. */
const void *channel_next(struct channel *channel, struct message *message);
