/* ljprof's C API: record a part of a program, and label what it is doing.
 *
 * Link with `pkg-config --libs ljprof`, or CMake's ljprof::ljprof. LD_PRELOAD is not needed. Any thread may
 * call any of these; a signal handler may not. */
#ifndef LJPROF_H
#define LJPROF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct lua_State;

/* Why a call returned false. Every function takes NULL for it too. */
struct ljprof_error {
    char message[512];
};

/* Starts recording every thread of the process, and the processes that it forks meanwhile.
 *
 * `options` is NULL, or a list that ends with NULL. Each item is a long option of `ljprof record` without its
 * dashes: {"output=x.data", "frequency=4000", "precise", NULL}. LJPROF_ variables give the defaults.
 *
 * If a recording is under way or an option is wrong, it returns false and changes nothing. */
bool ljprof_start(const char *const *options, struct ljprof_error *error);

/* Takes the next bytes of a capture, and returns false if it cannot. It is then not called again. */
typedef bool (*ljprof_writer)(void *context, const void *bytes, size_t size);

/* Like ljprof_start, but no file is written. `writer` is called on a thread of its own, about once a second,
 * and for the last time before ljprof_stop returns. It must not start or stop a recording. */
bool ljprof_start_with_writer(const char *const *options, ljprof_writer writer, void *context,
                              struct ljprof_error *error);

/* Stops recording. The capture is complete when this returns true. */
bool ljprof_stop(struct ljprof_error *error);

/* `mode=alloc`, `precise`, `jit-events`, `perf-map` and `jitdump` reach a VM that is older than the recording
 * only when a sample finds it running. Call this after ljprof_start to have them reach it now. The rules of a
 * call to the Lua API apply. Returns false for a VM that ljprof cannot read. */
bool ljprof_add_vm(struct lua_State *state, struct ljprof_error *error);

enum ljprof_state {
    LJPROF_STATE_TRACE,
    LJPROF_STATE_INTERPRETER,
    LJPROF_STATE_BUILTIN,
    LJPROF_STATE_C,
    LJPROF_STATE_GC,
    LJPROF_STATE_EXIT,
    LJPROF_STATE_RECORD,
    LJPROF_STATE_OPTIMIZE,
    LJPROF_STATE_ASSEMBLE,
    LJPROF_STATE_HOST,
    LJPROF_STATE_COUNT
};

/* In sampling periods, or bytes in alloc mode. */
struct ljprof_counters {
    uint64_t samples;
    uint64_t overruns; /* the part of `samples` that had no signal of its own */
    uint64_t lost;     /* left out of `samples`, because a buffer was full */
    uint64_t states[LJPROF_STATE_COUNT];
};

/* This process's counts in the recording that is under way, or else in the last one. */
void ljprof_get_counters(struct ljprof_counters *out);

/* Labels the calling thread's samples until the matching pop. Zones nest, among themselves and with those of
 * the Lua module. The name is copied. Both work whether or not anything is being recorded. */
void ljprof_zone_push(const char *name);
/* Does nothing if the thread has no zone open. */
void ljprof_zone_pop(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
