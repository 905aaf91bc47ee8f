/* What the parts of the guardian share. */
#pragma once

#include <uthash.h>

#include "cli/sources/outside/channel.h"
#include "cli/sources/outside/cpu_account.h"
#include "cli/sources/outside/placement.h"
#include "cli/sources/walking/late_walk.h"
#include "symbolize/process/thread_stop.h"

struct guardian_plan {
    struct recording_settings settings;
    const char *layout_file; /* or NULL */
    /* The process whose family is sampled. With 0, only the threads that the recorder names are. */
    pid_t root;
    bool only_descendants;   /* the root is the recorder, and the processes are those that it starts */
    bool thins_busy_threads; /* they give samples enough, and are stopped less often */
};

struct tracked_process {
    pid_t pid;
    struct record_process identity;
    uint64_t start_time;  /* as /proc has it: another process with this pid has another */
    uint64_t stack_start; /* changes at exec */
    struct process_walker walker;
    bool has_lua, was_refused;
    uint64_t next_search; /* for Lua, while it has none */
    uint64_t cpu_seen;
    double unsampled; /* periods of its CPU time that no sample stands for */
    double unsampled_told;
    UT_hash_handle hh;
};

struct tracked_thread {
    pid_t tid;
    struct tracked_process *process;
    struct record_thread identity;
    struct thread_status status;
    struct cpu_account account;
    struct cpu_account queue_account; /* in wall mode, of the time that it waits for a processor */
    page_list pages;                  /* that its last walk read */
    struct late_walk late;
    uint64_t last_active, next_look, cpu_at_look;
    unsigned stride, looks_to_skip;
    double busy_share; /* of recent looks, those that found it running */
    uint32_t refusals; /* in a row */

    /* When it was last seen asleep. */
    uint64_t turns_asleep;
    struct system_call call_asleep; /* only in wall mode */

    /* The stop that has been asked for. */
    bool is_requested;
    struct {
        uint64_t awake_since, time;
        uint64_t own_queued; /* the guardian's, when it woke */
        struct thread_times times;
        double looks;
        bool shares_processor; /* with the guardian */
    } request;

    /* For telling its waits from our stops. */
    uint64_t turns_at_stop, stops_since_sample, switches_seen, stops_since_seen;
    UT_hash_handle hh;
};

struct guardian {
    struct guardian_plan plan;
    uint64_t period;
    struct channel channel;
    struct thread_stopper stopper;
    struct placement placement;
    struct thread_status own_status;
    uint64_t own_queued; /* at the start of this round of looks */
    struct build_catalog catalog;
    size_t builds_told;
    struct tracked_process *processes;
    struct tracked_thread *threads;
    size_t request_count;
    bool has_begun; /* the root has been looked for */
    struct outside_counts counts;
};
