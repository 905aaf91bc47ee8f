/* Numbers and states in people's words. */
#pragma once

#include "cli/profile/profile.h"
#include "cli/terminal/screen.h"

/* Returned by value, so that `format_x(...).text` can be an argument. */
struct short_text {
    char text[48];
};

struct short_text format_count(uint64_t count);                  /* "12,345" */
struct short_text format_seconds(double seconds);                /* "1.20 s", "345 ms" */
struct short_text format_bytes(uint64_t bytes);                  /* "1.20 MB" */
struct short_text format_percent(uint64_t part, uint64_t whole); /* "12.3%" */
/* A weight as time, or as bytes in alloc mode. */
struct short_text format_amount(const struct profile *profile, uint64_t weight);
/* "742 samples"; or "31 samples taken", where a weight is not a count of them. */
struct short_text format_sample_count(const struct profile *profile);
/* What a weight of 1 is: "sample", "sample period" where one sample stands for many, or "byte". */
const char *weight_unit(const struct profile *profile);

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100 * (double)part / (double)whole : 0;
}

/* "s" unless `count` is 1. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* How much of a Lua frame's label is its name, for "%.*s". */
int name_length(const char *label);

/* What a weight measures: "CPU time", "wall time", "allocated bytes" or "live bytes". */
const char *measure_name(const struct profile *profile);

/* The states, in as many groups as a table has room for. */
enum state_group {
    GROUP_COMPILED,
    GROUP_INTERPRETED,
    GROUP_BUILTIN,
    GROUP_C,
    GROUP_GC,
    GROUP_JIT,
    GROUP_HOST,
    GROUP_COUNT
};

struct state_group_look {
    const char *words, *title;
    enum style style;
};

extern const struct state_group_look state_groups[GROUP_COUNT];
enum state_group group_of_state(enum vm_state state);
enum state_group heaviest_group(const uint64_t weights[GROUP_COUNT]);
