/* A profile: captures merged, filtered and named. Its memory grows with the number of distinct stacks; single
 * samples are not kept, but can be visited. Every text in it is printable UTF-8. */
#pragma once

#include "cli/capture/file.h"
#include "cli/profile/selection.h"

/* One for each label. Frame 0 is the root's. */
struct profile_frame {
    char *label;         /* "M.parse (lib/json.lua:42)", "string.gsub", "[gc]", "[thread main]" */
    char *name;          /* the label with no place */
    const char *file;    /* a Lua function's file, a native one's module, or "" */
    uint32_t line;       /* where a Lua function is defined */
    uint32_t kind;       /* enum capture_function_kind */
    capture_id function; /* the first with this label; 0 for a frame that the profile adds */
    bool is_split;       /* added by --split; its kind is CAPTURE_FUNCTION_MARKER */
};

/* The call tree. Node 0 is the root, and a parent comes before its children. */
struct profile_node {
    uint32_t parent;
    uint32_t frame;
    uint32_t line; /* the current line, if selection.keep_lines; else 0 */
    bool compiled; /* whether the frame ran in a trace, if selection.keep_lines */
};

/* The samples that share a path and a state. */
struct profile_stack {
    uint32_t node;    /* never the root */
    uint8_t state;    /* enum vm_state */
    uint8_t gc_phase; /* enum gc_phase */
    bool off_cpu;
    uint64_t weight;
};

struct profile_sample {
    const struct capture_sample *record; /* state, thread, trace, zone and the whole stack, by catalog ids */
    uint64_t time;                       /* nanoseconds since profile.start_time */
    uint64_t weight;                     /* in the profile's unit, which the record's may not be; never 0 */
    uint32_t node;
    uint32_t file;           /* its index in profile.files */
    capture_id lua_location; /* of the innermost Lua frame, or 0 */
    bool is_selected;        /* only profile_each_thread_sample() visits others */
};

/* Weights are periods of `frequency_hz`, or bytes in alloc mode. */
struct profile_totals {
    uint64_t weight;
    uint64_t independent_samples;
    uint64_t incomplete; /* the weight of stacks with an "[unknown" frame */
    uint64_t off_cpu;
    uint64_t coroutines; /* the part of off_cpu that is no thread's */
    uint64_t states[VM_STATE_COUNT];
    uint64_t unfiltered_weight;
    uint64_t live; /* alloc mode: the weight that --live would keep */
};

struct profile {
    struct selection selection;
    struct catalog catalog;
    ARRAY(struct capture_file) files;
    const struct capture_header *header; /* of the first file that has one; else an empty one */
    enum capture_mode mode;
    uint32_t frequency_hz; /* the highest among the files; the others are reweighted */
    uint64_t start_time;   /* Unix time, in nanoseconds */
    uint64_t duration;     /* from there to the last end or sample */
    struct profile_totals totals;
    struct capture_counters counters; /* added up, and reweighted as samples are */
    ARRAY(struct profile_frame) frames;
    ARRAY(struct profile_node) nodes; /* may hold some that no selected sample reaches */
    ARRAY(struct profile_stack) stacks;
    ARRAY(char *) warnings; /* those that were printed */
    struct profile_builder *builder;
};

/* Reads `paths`, or ljprof.data if there are none, and takes ownership of `selection`. Prints
 * warnings, and why the profile is empty if it is. Returns an exit status, having printed the error.
 * Deinit it in either case. */
int profile_load(struct profile *profile, struct selection *selection, char *const *paths, size_t path_count);
void profile_deinit(struct profile *profile);

/* The usual way: the selection and the files both come from the command line. `flags` are
 * from enum selection_flag. */
int profile_load_arguments(struct profile *profile, const struct arguments *arguments, unsigned flags);

/* For a capture that is still being written to `descriptor`: reads what is there, with no warnings. */
int profile_load_descriptor(struct profile *profile, struct selection *selection, int descriptor);
/* These two follow it as it grows. After profile_read_more, call profile_rebuild before any other use. It
 * counts the samples from `position` on: 0, or what the file's `loaded_size` once was. */
int profile_read_more(struct profile *profile);
int profile_rebuild(struct profile *profile, uint64_t position);

/* Prints what a reader should know before trusting the profile, as profile_load() does. */
void profile_print_warnings(struct profile *profile);

typedef void profile_visitor(void *context, const struct profile_sample *sample);

/* Visits the selected samples, file after file. Times mostly rise within a thread, but are not sorted. */
void profile_each_sample(struct profile *profile, profile_visitor *visit, void *context);

/* Visits the timed zone instances that the filters on threads, zones, times and durations select. */
void profile_each_zone_instance(struct profile *profile, capture_visitor *visit, void *context);

/* As those two, but with no filter other than those on processes and threads. */
void profile_each_thread_sample(struct profile *profile, profile_visitor *visit, void *context);
void profile_each_thread_instance(struct profile *profile, capture_visitor *visit, void *context);

/* Tells a zone instance from those of all processes. */
static inline uint64_t zone_instance_key(const struct profile *profile, capture_id thread, uint64_t instance)
{
    return KEY_OF_NUMBERS(profile->catalog.threads.items[thread].process, instance);
}

/* In nanoseconds since profile.start_time. */
static inline uint64_t zone_instance_start(const struct profile *profile,
                                           const struct capture_zone_instance *instance)
{
    return instance->time > profile->start_time ? instance->time - profile->start_time : 0;
}

/* The frame of a function of the catalog. */
uint32_t profile_frame_of(const struct profile *profile, capture_id function);

/* A weight in seconds; not for alloc mode. */
static inline double profile_seconds(const struct profile *profile, uint64_t weight)
{
    return (double)weight / profile->frequency_hz;
}

/* The command that was recorded, or "". */
const char *profile_command(const struct profile *profile);

/* The part of the recording that --from and --to leave, in nanoseconds from its start. */
struct time_span {
    uint64_t start, length;
};
struct time_span profile_span(const struct profile *profile);

/* "cpu", "wall", "alloc" or "heap". */
const char *capture_mode_name(enum capture_mode mode);
