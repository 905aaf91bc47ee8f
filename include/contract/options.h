/* The options of a recording. One table serves `ljprof record`, the LJPROF_ variables and the API. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "contract/settings.h"

enum {
    OPTION_TEXT_SIZE = PATH_MAX,
    OPTION_MAX_MILLISECONDS = 2000000000
};

struct recording_options {
    struct recording_settings settings;
    uint32_t duration_milliseconds, rotate_milliseconds; /* 0: never */
    uint32_t paused, quiet;
    char output[OPTION_TEXT_SIZE], on_rotate[OPTION_TEXT_SIZE], layout[OPTION_TEXT_SIZE];
};

/* Every kind but text is stored in a uint32_t. */
enum recording_option_kind {
    RECORDING_FLAG,
    RECORDING_NUMBER,
    RECORDING_SECONDS, /* stored as milliseconds */
    RECORDING_CHOICE,  /* the index of one of the words in `value` */
    RECORDING_TEXT
};

struct recording_option {
    const char *name;
    char letter;
    enum recording_option_kind kind;
    size_t offset;
    const char *value; /* for the help: "FILE", or "cpu|wall|alloc" */
    uint32_t least, most;
    const char *help;
};

#define OPTION_AT(member) offsetof(struct recording_options, member)

static const struct recording_option recording_option_table[] = {
    {"output", 'o', RECORDING_TEXT, OPTION_AT(output), "FILE", 0, 0,
     "The capture (default ljprof.data). An existing one is kept as FILE.old"},
    {"frequency", 'F', RECORDING_NUMBER, OPTION_AT(settings.frequency), "HZ", 1, MAX_FREQUENCY,
     "Samples a second and thread, 1 to 10000 (default 999)"},
    {"mode", 0, RECORDING_CHOICE, OPTION_AT(settings.mode), "cpu|wall|alloc", 0, 0,
     "What a sample stands for (default cpu)"},
    {"stacks", 0, RECORDING_CHOICE, OPTION_AT(settings.stacks), "mixed|lua|leaf|none", 0, 0,
     "How much to walk (default mixed); none only counts VM states"},
    {"timer", 0, RECORDING_CHOICE, OPTION_AT(settings.timer), "auto|perf|posix", 0, 0,
     "The clock behind SIGPROF (default auto)"},
    {"precise", 0, RECORDING_FLAG, OPTION_AT(settings.precise), NULL, 0, 0,
     "Have LuaJIT mark function boundaries in new traces"},
    {"jit-events", 0, RECORDING_FLAG, OPTION_AT(settings.jit_events), NULL, 0, 0,
     "Record every trace abort exactly, through LuaJIT's own events"},
    {"zone-times", 0, RECORDING_FLAG, OPTION_AT(settings.zone_times), NULL, 0, 0,
     "Record when each zone starts and ends"},
    {"alloc-interval", 0, RECORDING_NUMBER, OPTION_AT(settings.alloc_interval), "BYTES", 1, 1U << 30,
     "The mean distance between samples in alloc mode (default 524288)"},
    {"paused", 0, RECORDING_FLAG, OPTION_AT(paused), NULL, 0, 0,
     "Load the agent and wait for the API or `ljprof record -p`"},
    {"duration", 'd', RECORDING_SECONDS, OPTION_AT(duration_milliseconds), "SECONDS", 1,
     OPTION_MAX_MILLISECONDS, "Stop sampling then; the program runs on"},
    {"rotate", 0, RECORDING_SECONDS, OPTION_AT(rotate_milliseconds), "SECONDS", 100, OPTION_MAX_MILLISECONDS,
     "Write a self-contained capture for each interval"},
    {"on-rotate", 0, RECORDING_TEXT, OPTION_AT(on_rotate), "COMMAND", 0, 0,
     "A shell command to run on each rotated capture, whose path is its last argument"},
    {"perf-map", 0, RECORDING_FLAG, OPTION_AT(settings.perf_map), NULL, 0, 0,
     "Name traces for Linux perf in /tmp/perf-PID.map"},
    {"jitdump", 0, RECORDING_FLAG, OPTION_AT(settings.jitdump), NULL, 0, 0,
     "Write traces to jit-PID.dump for `perf inject --jit`"},
    {"layout", 0, RECORDING_TEXT, OPTION_AT(layout), "FILE", 0, 0,
     "The struct layout of a LuaJIT that ljprof cannot work out"},
    {"buffer-size", 0, RECORDING_NUMBER, OPTION_AT(settings.buffer_kilobytes), "KB", MIN_BUFFER_KILOBYTES,
     MAX_BUFFER_KILOBYTES, "Each thread's buffer, rounded up to a power of two (default 256)"},
    {"quiet", 'q', RECORDING_FLAG, OPTION_AT(quiet), NULL, 0, 0, "No summary"},
};

#undef OPTION_AT

enum {
    RECORDING_OPTION_COUNT = sizeof recording_option_table / sizeof *recording_option_table,
    OPTION_VARIABLE_SIZE = 32,
    OPTION_ERROR_SIZE = 512
};

struct option_error {
    char text[OPTION_ERROR_SIZE];
};

/* None of these allocates or depends on the locale. */
void recording_options_init(struct recording_options *options);

/* '_' may stand for '-' in `name`. Returns NULL for an unknown one. */
const struct recording_option *recording_option_find(const char *name);

/* A flag takes 1, true, yes or on, and their opposites. `spelling` is how the user named the option. */
bool recording_option_set(struct recording_options *options, const struct recording_option *option,
                          const char *spelling, const char *value, struct option_error *error);

/* Writes the value as recording_option_set reads it. Returns false if the option is not set. */
bool recording_option_get(const struct recording_options *options, const struct recording_option *option,
                          char out[OPTION_TEXT_SIZE]);

/* "LJPROF_JIT_EVENTS" */
void recording_option_variable(const struct recording_option *option, char out[OPTION_VARIABLE_SIZE]);

/* An empty variable counts as unset. */
bool recording_options_read_environment(struct recording_options *options, struct option_error *error);

/* Refuses options that contradict each other. */
bool recording_options_check(const struct recording_options *options, struct option_error *error);
