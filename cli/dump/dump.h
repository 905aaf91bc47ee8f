/* What processes are doing at one moment. Its stacks go the same way as samples, through the encoder, the
 * decoder and a capture in memory, so that their frames have the same names as in a profile. */
#pragma once

#include <jansson.h>

#include "cli/coroutines/busy_stacks.h"
#include "cli/profile/selection.h"
#include "cli/sources/walking/stack_encoder.h"
#include "symbolize/target/remote_target.h"

/* A thread's stack, or one that some coroutines share. */
struct dumped_stack {
    json_t *row;             /* all but its frames */
    json_t *list;            /* of its process, which the row joins if the filters keep it */
    json_t *locals;          /* as read_locals gives them, or NULL */
    json_t *trace_arguments; /* with the next, as read_trace_arguments gives them */
    uint32_t trace_function_line;
    ARRAY(uint8_t) records; /* for the decoder, once the process runs again */
    pid_t tid;              /* 0 for coroutines, -1 if it is not known */
};

struct dump {
    bool wants_coroutines, wants_locals;
    struct build_catalog builds;
    struct decoder *decoder;
    struct capture_writer *writer;
    int descriptor;
    uint64_t start;
    ARRAY(struct dumped_stack) stacks;
    size_t named_count;
    json_t *processes, *warnings;
};

/* One process, while it is being dumped. */
struct dump_subject {
    struct dump *dump;
    struct remote_target *remote;
    struct stack_encoder *encoder;
    struct reader *heap; /* sees the process anew after reader_forget */
    struct busy_stacks busy;
    found_vm_list vms;
    json_t *row;
};

/* Returns false, having printed the error. */
bool dump_init(struct dump *dump);
void dump_deinit(struct dump *dump);

void dump_warn(struct dump *dump, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Any bytes, made printable. */
json_t *json_text(const char *text);
json_t *json_address(vm_address address);

/* Set the subject's first four members before, and zero the rest. */
void dump_begin_subject(struct dump_subject *subject, pid_t pid, const char *command);

/* Walks a thread into encoder->stack. */
void dump_walk(struct dump_subject *subject, const struct registers *registers);

/* Keeps encoder->stack. Returns the thread's row. */
json_t *dump_add_thread(struct dump_subject *subject, pid_t tid);

/* The same for a waiting coroutine. `slots` reads its stack slots, at `bases`. */
json_t *dump_add_coroutine(struct dump_subject *subject, struct reader *slots, const vm_address *bases);

/* Forgets the subject's stacks, for another try. */
void dump_drop_stacks(struct dump_subject *subject);

/* Names the subject's stacks and lists its VMs. It closes `stream`, and leaves nothing to free. */
void dump_end_subject(struct dump_subject *subject, struct decoder_stream *stream);

/* Returns the whole dump, or NULL having printed the error. Takes ownership of `selection`. */
json_t *dump_finish(struct dump *dump, struct selection *selection);
