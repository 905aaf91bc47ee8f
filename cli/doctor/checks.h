/* The findings of `ljprof doctor`. They are gathered as the JSON that --json prints:
 *
 *   {"name": "timer", "status": "ok" | "warning" | "problem", "summary": TEXT, "next_step": TEXT | null}
 */
#pragma once

#include <jansson.h>

enum check_status {
    CHECK_OK,
    CHECK_WARNING, /* profiles will lack something */
    CHECK_PROBLEM, /* there will be no profile of Lua code */
};

static inline const char *check_status_name(enum check_status status)
{
    return status == CHECK_OK ? "ok" : status == CHECK_WARNING ? "warning" : "problem";
}

/* Appends a check and returns it, for further keys. */
json_t *add_check(json_t *checks, const char *name, enum check_status status, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
void set_next_step(json_t *check, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Runs a program with its standard output on `output`, and its standard error on `errors`.
 * Returns its exit status as a shell gives it. */
int run_to_end(char *const *words, int output, int errors);

/* Timers, shared memory and the unwinder. */
void check_machine(json_t *checks);

/* Records `command` with the options among `arguments`, and judges its VMs, its stacks and its symbols. */
struct arguments;
void check_program(json_t *checks, char *const *command, const struct arguments *arguments);

/* The same for a running process, which is recorded for a moment. */
void check_process(json_t *checks, const struct arguments *arguments);

struct profile;
void check_symbols(json_t *checks, const struct profile *profile);
