/* How to sample: the options that the recorder hands to every agent of a session. */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "contract/vm_state.h"

enum sampling_mode {
    SAMPLING_CPU,
    SAMPLING_WALL,
    SAMPLING_ALLOC
};

enum timer_choice {
    TIMER_AUTO,
    TIMER_PERF,
    TIMER_POSIX
};

enum signal_choice {
    SIGNAL_PROF,
    SIGNAL_URG
};

enum {
    MAX_FREQUENCY = 10000,
    MIN_BUFFER_KILOBYTES = 4,
    MAX_BUFFER_KILOBYTES = 16384
};

/* A flag is 0 or 1. */
struct recording_settings {
    uint32_t frequency;
    uint32_t mode;   /* enum sampling_mode */
    uint32_t stacks; /* enum stack_mode */
    uint32_t timer;  /* enum timer_choice */
    uint32_t signal; /* enum signal_choice */
    uint32_t buffer_kilobytes;
    uint32_t alloc_interval; /* bytes */
    uint32_t precise, jit_events, zone_times, perf_map, jitdump, coroutines;
};

static inline int signal_choice_number(uint32_t choice)
{
    return choice == SIGNAL_URG ? SIGURG : SIGPROF;
}

static inline const char *signal_choice_name(uint32_t choice)
{
    return choice == SIGNAL_URG ? "SIGURG" : "SIGPROF";
}
