/* Where a recording's samples come from. The recorder drives a source, and the source writes into its sink.
 *
 *     open;  begin;  while (collect) { end_step; sleep; }  finish;  close;  destroy;
 */
#pragma once

#include "cli/sources/sink.h"
#include "contract/options.h"

struct recorder_plan {
    const struct recording_options *options;
    int descriptor;          /* -1, or where the capture goes in place of options->output; it is taken over */
    const char *command;     /* for the capture's header */
    const char *program;     /* NULL, or the file that was started */
    const char *agent;       /* NULL, or the library that was preloaded into it */
    pid_t host;              /* the first process */
    bool only_host_family;   /* the session may have other processes too */
    bool file_needs_lua;     /* no file is made unless Lua has run */
    bool ends_when_deserted; /* by the session's last process */
    bool joins_running;    /* the host is past its start, so there is no hurry, and it has threads already */
    bool may_stop_threads; /* from outside, where the agent has no good timer */
    bool frequency_is_given;
};

typedef void notice_visitor(void *context, enum capture_notice_level level, const char *text);

struct source {
    const struct source_kind *kind;
    /* The recorder sets these before `open`. */
    const struct recorder_plan *plan;
    struct sink *sink;
    /* The source sets these. The recorder clears the first two when it has acted. */
    bool wants_flush;
    bool has_new_description;
    bool has_seen_lua;
    bool explains_loss; /* a notice of its own says why samples were lost */
    bool has_processes; /* other than the host, which may have ended */
};

struct source_kind {
    /* If it fails, `close` comes next. */
    bool (*open)(struct source *source, struct option_error *error);
    /* The first capture is open. May be NULL. */
    void (*begin)(struct source *source);
    /* Processes what has arrived. Returns false if the recording should end. */
    bool (*collect)(struct source *source, uint64_t now);
    /* What was collected is in the capture. May be NULL. */
    void (*end_step)(struct source *source);
    /* Returns early for news, or for a signal. */
    void (*sleep)(struct source *source, uint64_t nanoseconds);
    /* Ends the sampling, and processes what is left. */
    void (*finish)(struct source *source);
    /* Stops using the sink. `failure` is empty, or says why the recording failed. */
    void (*close)(struct source *source, const char *failure);
    void (*destroy)(struct source *source);

    /* A new capture needs the processes and threads defined again. */
    void (*define_owners)(struct source *source);
    /* These three work until `destroy`. The first fills in how samples are taken. */
    void (*describe)(const struct source *source, struct capture_header *header);
    void (*each_notice)(const struct source *source, notice_visitor *visit, void *context);
    /* Why there are no samples. The caller frees it. */
    char *(*explain_emptiness)(const struct source *source);
};
