/* Walks one thread's stack of native frames, Lua frames and traces. Async-signal-safe.
 * It reads only through its reader and never writes to the host. */
#pragma once

#include "inspect/arch/registers.h"
#include "inspect/memory/reader.h"
#include "inspect/unwind/cache.h"
#include "inspect/walk/stack.h"

enum {
    WALKER_INNER_CALLS = 32,
    WALKER_RECENT_THREADS = 64,
    WALKER_RECENT_TRACES = 512
};

struct native_call {
    vm_address pc, entry; /* an instruction, and the start of its function */
};

struct surveyed_thread {
    const struct vm_build *build;
    const struct vm_layout *layout;
    vm_address thread, global;
};

enum {
    SURVEY_MAX_ACTIVATIONS = STACK_MAX_THREADS
};

/* A walk of the native stack alone, which finds the Lua stacks that a whole walk would read. */
struct walk_survey {
    struct surveyed_thread activations[SURVEY_MAX_ACTIVATIONS];
    uint32_t count;
    bool is_full;
    vm_address trace_pc; /* of the running trace, or 0 */
    vm_address last_sp;
};

/* One for each thread. It must start zeroed, ideally in fresh pages: the caches are touched only
 * as they fill. */
struct walker {
    const struct target *target;
    /* The thread's own stack, or zeros if that is not known. Callers on any other stack need more proof. */
    vm_address stack_start, stack_end;
    /* An instruction that is known to be in one of the collector's entry points. */
    const struct vm_build *collector_build;
    vm_address collector_pc;
    /* The VM of the last walk that found one. */
    const struct vm_build *recent_build;
    vm_address recent_global;
    struct walk_survey *survey; /* NULL, or walks only fill this in */
    struct reader reader;
    struct native_call inner_calls[WALKER_INNER_CALLS]; /* of this walk, before its first Lua frame */
    /* Hints, which are checked whenever they are used. */
    vm_address recent_threads[WALKER_RECENT_THREADS];
    uint16_t recent_traces[WALKER_RECENT_TRACES];
    struct unwind_cache unwind_cache;
};

/* The caller then sets up walker->reader, and the stack's bounds if it knows them. */
void walker_init(struct walker *walker, const struct target *target);

/* Walks from the instruction that `registers` were about to run. At least the PC and SP must be known.
 * A walk that cannot go on has a FRAME_UNKNOWN where frames are missing. */
void walker_walk(struct walker *walker, const struct registers *registers, enum stack_mode mode,
                 struct stack *out);

/* The phase of a VM's collector, whether or not it is running. */
enum gc_phase gc_phase_of(struct reader *reader, const struct vm_layout *layout, vm_address global);
