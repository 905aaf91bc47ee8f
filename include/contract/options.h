/* The options of a recording. One table serves `ljprof record`, the LJPROF_ variables and the API. */
#pragma once

#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "contract/settings.h"

enum {
    OPTION_TEXT_SIZE = PATH_MAX
};

struct recording_options {
    struct recording_settings settings;
    uint32_t duration_milliseconds, rotate_milliseconds; /* 0: never */
    uint32_t paused, quiet;
    char output[OPTION_TEXT_SIZE], on_rotate[OPTION_TEXT_SIZE], layout[OPTION_TEXT_SIZE];
};

/* ROW(kind, name, letter, member, the value's name or the choices, least, most, default, help) */
#define RECORDING_OPTIONS(ROW)                                                                               \
    ROW(FILE, "output", 'o', output, "FILE", 0, 0, "ljprof.data",                                            \
        "The capture. An existing one is kept as FILE.old")                                                  \
    ROW(INTEGER, "frequency", 'F', settings.frequency, "HZ", 1, MAX_FREQUENCY, "999",                        \
        "Samples a second and thread, 1 to 10000")                                                           \
    ROW(CHOICE, "mode", 0, settings.mode, "cpu|wall|alloc", 0, 0, "cpu", "What a sample stands for")         \
    ROW(FLAG, "coroutines", 0, settings.coroutines, NULL, 0, 0, NULL,                                        \
        "In wall mode, also count the time of suspended coroutines and fibers")                              \
    ROW(CHOICE, "stacks", 0, settings.stacks, "mixed|lua|leaf|none", 0, 0, "mixed",                          \
        "How much to walk; none only counts VM states")                                                      \
    ROW(CHOICE, "timer", 0, settings.timer, "auto|perf|posix", 0, 0, "auto", "The clock behind the signal")  \
    ROW(CHOICE, "signal", 0, settings.signal, "PROF|URG", 0, 0, "PROF",                                      \
        "The signal that takes samples. A program that resets URG survives")                                 \
    ROW(FLAG, "precise", 0, settings.precise, NULL, 0, 0, NULL,                                              \
        "Have LuaJIT mark function boundaries in new traces")                                                \
    ROW(FLAG, "jit-events", 0, settings.jit_events, NULL, 0, 0, NULL,                                        \
        "Record every trace abort exactly, through LuaJIT's own events")                                     \
    ROW(FLAG, "zone-times", 0, settings.zone_times, NULL, 0, 0, NULL,                                        \
        "Record when each zone starts and ends")                                                             \
    ROW(INTEGER, "alloc-interval", 0, settings.alloc_interval, "BYTES", 1, 1 << 30, "1048576",               \
        "The mean distance between samples in alloc mode")                                                   \
    ROW(FLAG, "paused", 0, paused, NULL, 0, 0, NULL,                                                         \
        "Load the agent and wait for the API or 'ljprof record -p'")                                         \
    ROW(NUMBER, "duration", 'd', duration_milliseconds, "SECONDS", 0.001, 2e6, NULL,                         \
        "Stop sampling then; the program runs on")                                                           \
    ROW(NUMBER, "rotate", 0, rotate_milliseconds, "SECONDS", 0.1, 2e6, NULL,                                 \
        "Write a self-contained capture for each interval")                                                  \
    ROW(TEXT, "on-rotate", 0, on_rotate, "COMMAND", 0, 0, NULL,                                              \
        "A shell command to run on each such capture, with the path as its last argument")                   \
    ROW(FLAG, "perf-map", 0, settings.perf_map, NULL, 0, 0, NULL,                                            \
        "Name traces for Linux perf in /tmp/perf-PID.map")                                                   \
    ROW(FLAG, "jitdump", 0, settings.jitdump, NULL, 0, 0, NULL,                                              \
        "Write traces to jit-PID.dump for 'perf inject --jit'")                                              \
    ROW(FILE, "layout", 0, layout, "FILE", 0, 0, NULL,                                                       \
        "The struct layout of a LuaJIT that ljprof cannot work out")                                         \
    ROW(INTEGER, "buffer-size", 0, settings.buffer_kilobytes, "KB", MIN_BUFFER_KILOBYTES,                    \
        MAX_BUFFER_KILOBYTES, "256", "Each thread's buffer, rounded up to a power of two")                   \
    ROW(FLAG, "quiet", 'q', quiet, NULL, 0, 0, NULL, "No summary")

/* Every kind but the last two is stored in a uint32_t. */
enum recording_option_kind {
    RECORDING_FLAG,
    RECORDING_INTEGER,
    RECORDING_NUMBER, /* of seconds, stored as milliseconds */
    RECORDING_CHOICE, /* the index of one of the words in `value` */
    RECORDING_TEXT,
    RECORDING_FILE
};

struct recording_option {
    const char *name; /* NULL ends the table */
    enum recording_option_kind kind;
    size_t offset;
    const char *value;
    double least, most;
    const char *default_value;
};

enum {
    OPTION_VARIABLE_SIZE = 32,
    OPTION_ERROR_SIZE = 512
};

struct option_error {
    char text[OPTION_ERROR_SIZE];
};

/* Always returns false, so that a caller can return its result. */
__attribute__((format(printf, 2, 3))) static inline bool option_error_set(struct option_error *error,
                                                                          const char *format, ...)
{
    va_list values;
    va_start(values, format);
    (void)vsnprintf(error->text, sizeof error->text, format, values);
    va_end(values);
    for (char *at = error->text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = '?';
    return false;
}
