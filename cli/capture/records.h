/* The records of capture format 1, as the recorder writes them and as readers get them back.
 *
 * To add a kind: a struct here, a row in CAPTURE_RECORDS, and its fields in schema.c. Tags, the order of
 * fields and the numbers in these enums never change; a record may gain fields at its end, which older
 * captures leave zero.
 *
 * A time is CLOCK_MONOTONIC when written and Unix time when read, in nanoseconds; the file keeps
 * microseconds. A text may be NULL when written. When read it is never NULL, and is printable UTF-8. */
#pragma once

#include "contract/vm_state.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Names a definition: what capture_write() returned, or an index in the catalog. 0 is "none". */
typedef uint32_t capture_id;

/* When read, `data` is never NULL and is followed by a NUL. */
struct capture_bytes {
    const uint8_t *data;
    size_t size;
};

#define CAPTURE_POSITION_UNKNOWN UINT32_MAX

enum capture_mode {
    CAPTURE_MODE_CPU,
    CAPTURE_MODE_WALL,
    CAPTURE_MODE_ALLOC,
    CAPTURE_MODE_HEAP, /* one snapshot of a heap: stacks are paths of references, and end in a type */
    CAPTURE_MODE_COUNT
};

static inline bool mode_is_in_bytes(enum capture_mode mode)
{
    return mode == CAPTURE_MODE_ALLOC || mode == CAPTURE_MODE_HEAP;
}

/* How the capture was recorded. Write it again when more is known: the last one wins. */
struct capture_header {
    uint32_t mode;              /* enum capture_mode */
    uint32_t frequency_hz;      /* a weight of 1 is one such period */
    uint32_t true_frequency_hz; /* the most that the timer delivers, if that is less; else 0 */
    uint32_t stacks;            /* enum stack_mode */
    const char *timer;          /* "perf", "posix" or "ptrace" */
    uint64_t start_unix_nanoseconds;
    const char *command;
    const char *host_name;
    const char *recorder_version;
    uint64_t allocation_interval; /* mean bytes between samples in alloc mode */
    bool precise;
    bool jit_events;
    uint64_t handler_median_nanoseconds, handler_p99_nanoseconds; /* of the calls that took a stack */
    const char *sampler;                                          /* "outside"; else an agent was loaded */
    uint64_t pause_median_nanoseconds, pause_p99_nanoseconds, longest_pause_nanoseconds;
};

/* The writer starts each frame with this, unless the processor is x86-64. Its tag is odd because a reader
 * from before it would decode any machine code as that of x86-64. */
struct capture_processor {
    uint32_t machine; /* as in an ELF header */
};

enum capture_notice_level {
    CAPTURE_NOTE,         /* shown by `info` */
    CAPTURE_WARNING,      /* shown by every reader */
    CAPTURE_EMPTY_REASON, /* shown when there are no samples */
    CAPTURE_NOTICE_LEVEL_COUNT
};

struct capture_notice {
    uint32_t level;   /* enum capture_notice_level */
    const char *text; /* what went wrong, why, and what to do */
};

/* Increments: readers add all of them up. */
struct capture_counters {
    uint64_t lost;     /* weight of the samples that found their ring full */
    uint64_t overruns; /* periods that had no signal of their own, and went into another's weight */
    uint64_t handler_calls;
    uint64_t handler_nanoseconds;
    uint64_t recorder_cpu_nanoseconds;
    uint64_t pauses, pause_nanoseconds; /* for which a thread was stopped from outside */
};

/* The last record of a whole capture. */
struct capture_end {
    uint64_t time;
};

/* Definitions. Fields below "Details" are not part of a thing's identity: to rename or refine it, write it
 * again. Both ids then mean the same thing, with the later details where those are not empty or zero. */

struct capture_process {
    uint32_t pid;
    uint64_t instance; /* tells apart the programs that had this pid: after exec, or by reuse */
    /* Details */
    uint32_t parent_pid;
    const char *command;
};

struct capture_thread {
    capture_id process;
    uint32_t tid;
    /* Details */
    const char *name;
};

struct capture_vm_build {
    const char *version;
    const char *problem;      /* why features are missing, or empty */
    const char *opcode_names; /* by opcode, with one space between */
    uint64_t fingerprint;
    uint32_t features;   /* enum vm_feature */
    uint32_t evidence;   /* enum vm_evidence */
    const char *offsets; /* its layout: "thread.base=32", with one space between */
};

struct capture_vm {
    capture_id process;
    uint64_t address;  /* of the global_State */
    uint64_t instance; /* tells apart the VMs that had this address */
    /* Details */
    capture_id build;
};

struct capture_module {
    const char *path;
    struct capture_bytes build_id;
    bool holds_vm;
    uint64_t check; /* as in struct module_identity */
    uint32_t checked_size;
};

struct capture_source {
    struct capture_bytes path; /* absolute; empty for a chunk from a string */
    uint64_t hash;             /* XXH3_64bits of the file that was loaded, or 0 if that is not known */
    struct capture_bytes text; /* of a chunk from a string */
};

enum capture_function_kind {
    CAPTURE_FUNCTION_UNKNOWN, /* "[unknown: REASON]" */
    CAPTURE_FUNCTION_LUA,
    CAPTURE_FUNCTION_BUILTIN,
    CAPTURE_FUNCTION_NATIVE,
    CAPTURE_FUNCTION_MARKER, /* "[gc]" */
    CAPTURE_FUNCTION_KIND_COUNT
};

enum capture_function_flag {
    CAPTURE_FUNCTION_VM_INTERNAL = 1 << 0,     /* nameless code of LuaJIT's: tables fold it into its caller */
    CAPTURE_FUNCTION_CALLED_FROM_LUA = 1 << 1, /* a C function that --lua-only keeps */
};

struct capture_function {
    uint32_t kind;     /* enum capture_function_kind */
    const char *file;  /* Lua and "[load]": the path as it was loaded, or a short name for a string */
    uint32_t line;     /* Lua: where it is defined */
    uint64_t variant;  /* Lua: tells apart functions that share a file and line; the same in every run */
    capture_id module; /* native */
    uint64_t address;  /* native: its start in the module's ELF file */
    /* Details. What is not Lua and has no address is identified by its name. */
    const char *name;   /* "M.parse", with no place; "<main>"; "string.gsub"; "luajit+0x1a2b0"; "[gc]" */
    uint32_t name_rank; /* only a higher rank replaces a name */
    uint32_t flags;     /* enum capture_function_flag */
    capture_id source;
    uint32_t last_line;
    uint64_t code_hash;     /* Lua: the same for the same code, in any file and on any line; 0 if not known */
    uint64_t short_variant; /* of a large Lua function: its variant where it was recorded without its code */
};

struct capture_bytecode {
    capture_id function;
    /* Details */
    capture_id build;
    struct capture_bytes instructions; /* 32 bits each, from the function's header on */
    struct capture_bytes lines;        /* 32 bits for each instruction; empty if stripped */
    struct capture_bytes facts;        /* struct source_fact, if the recorder found no source */
};

enum capture_location_flag {
    CAPTURE_LOCATION_COMPILED = 1 << 0, /* runs in a trace */
    CAPTURE_LOCATION_INLINED = 1 << 1,  /* and the same trace runs its caller */
    CAPTURE_LOCATION_STITCHED =
        1 << 2, /* a trace has stopped at this call, and another is to go on after it */
};

struct capture_location {
    capture_id function;
    uint32_t line;     /* 0 if not known */
    uint64_t position; /* Lua: the bytecode's index or CAPTURE_POSITION_UNKNOWN. Native: the ELF address. */
    uint32_t flags;    /* enum capture_location_flag */
};

/* Stacks form a prefix tree. A stack's id is that of its innermost frame. */
struct capture_stack {
    capture_id caller; /* 0 at the root */
    capture_id location;
};

enum capture_trace_kind {
    CAPTURE_TRACE_LOOP,     /* a root that starts at a loop */
    CAPTURE_TRACE_FUNCTION, /* a root that starts at a function's entry */
    CAPTURE_TRACE_SIDE,
    CAPTURE_TRACE_STITCH,
    CAPTURE_TRACE_KIND_COUNT
};

/* Related traces are given by LuaJIT's trace numbers, because they may never have been sampled. */
struct capture_trace {
    capture_id vm;
    uint32_t generation; /* differs across flushes; the same for a whole family */
    uint32_t number;
    capture_id start; /* a location */
    uint64_t code_address;
    /* Details */
    uint32_t kind;          /* enum capture_trace_kind */
    uint32_t parent_number; /* the trace that it leaves or continues; 0 for a root, or if not known */
    uint32_t parent_exit;   /* of a side trace, or CAPTURE_POSITION_UNKNOWN */
    uint32_t root_number;   /* of the trace that its family began with, across stitches; 0 for that one */
    capture_id root_start;  /* a location, or 0 */
    const char *link_type;  /* as jit.util.traceinfo has it: "loop", "root", "return", "stitch" */
    uint32_t link_number;
    uint32_t loop_offset; /* where the loop's body starts in the code; 0 if there is none */
    uint32_t code_size;
    struct capture_bytes code;
    uint32_t exit_count;
    uint32_t machine; /* not written: a reader takes it from the file's struct capture_processor */
};

/* The Lua code behind a trace's machine code, from `offset` to the next range. */
struct capture_trace_range {
    capture_id trace;
    uint32_t offset;
    /* Details */
    capture_id stack; /* from the function that the trace runs in to the innermost inlined one */
};

/* Where the jump or call at `offset` in a trace's code goes. */
struct capture_trace_target {
    capture_id trace;
    uint32_t offset;
    /* Details */
    const char *name;
};

/* Zones nest, so they form a prefix tree too. */
struct capture_zone {
    capture_id parent;
    const char *name;
};

/* Events. */

struct capture_flush {
    uint64_t time;
    capture_id vm;
    /* The most that was seen in use before it, and the limits then. All 0 if they are not known. */
    uint32_t code_size, code_limit; /* in bytes */
    uint32_t traces, trace_limit;
};

enum capture_abort_flag {
    CAPTURE_ABORT_BLACKLISTED = 1 << 0,
    CAPTURE_ABORT_JIT_OFF = 1 << 1,
    CAPTURE_ABORT_INFERRED = 1 << 2, /* a detail of the reason was worked out from bytecode */
    CAPTURE_ABORT_EXACT = 1 << 3,    /* from LuaJIT's own event */
    CAPTURE_ABORT_FUNCTION = 1 << 4, /* trace recording began at a function's entry, not at a loop */
    CAPTURE_ABORT_COMPILED = 1 << 5, /* it has a root trace now; the reason is about its other paths */
};

/* The reason that goes with CAPTURE_ABORT_JIT_OFF after jit.off(function). With any other, the whole VM has
 * no compiler. */
#define CAPTURE_REASON_FUNCTION_JIT_OFF "JIT compilation disabled for function"

/* One abort if it is exact. Else the state of a loop or function that was seen in the interpreter. */
struct capture_abort {
    uint64_t time;
    capture_id vm;
    capture_id start;   /* the location where trace recording began */
    capture_id stop;    /* the location where it gave up, or 0 */
    const char *reason; /* in LuaJIT's words; empty if it was missed */
    uint32_t flags;     /* enum capture_abort_flag */
    uint32_t count;
    uint32_t first_position, last_position; /* the bytecodes of the loop or function */
    uint32_t parent_number, parent_exit;    /* of a side trace */
};

/* One snapshot of the heaps of a process. */
struct capture_heap {
    uint64_t time;
    capture_id process;
    uint32_t vm_count;
    uint64_t collector_bytes; /* what collectgarbage("count") would have said, for all its VMs */
    uint64_t private_bytes;   /* the process's own memory, resident or swapped out; 0 if not known */
    uint64_t shared_bytes;    /* resident shared memory, such as nginx's dictionaries */
    uint64_t copied_bytes, held_nanoseconds;
};

/* More about the objects at the end of a path. Readers add up those of one stack. */
struct capture_heap_step {
    capture_id stack; /* with no type at its end */
    uint64_t count;
    uint64_t entries;        /* of those that are tables */
    uint64_t shared_count;   /* of those that another path holds too */
    capture_id other_holder; /* the stack of the commonest such path */
    const char *file;        /* where the variable or field is defined, if that is known */
    uint32_t line;
    capture_id vm;
};

/* Streams: numbers only. Readers visit them and keep none. */

enum capture_sample_flag {
    CAPTURE_SAMPLE_IN_KERNEL = 1 << 0,
    CAPTURE_SAMPLE_OFF_CPU = 1 << 1,
    CAPTURE_SAMPLE_TRACE_EXIT = 1 << 2, /* trace_position is an exit's number */
    CAPTURE_SAMPLE_DERIVED = 1 << 3,    /* no stack was taken for it, so it is not an independent sample */
    /* Repeats the sample of an allocation that was still live at the end. Only --live counts it. */
    CAPTURE_SAMPLE_LIVE = 1 << 4,
    CAPTURE_SAMPLE_COROUTINE = 1 << 5, /* the time of suspended coroutines, and so off the CPU too */
};

struct capture_sample {
    uint64_t time;
    uint64_t weight; /* sampling periods, or bytes in alloc and heap mode */
    capture_id stack;
    capture_id thread;
    capture_id vm;
    uint32_t state;          /* enum vm_state */
    uint32_t gc_phase;       /* enum gc_phase */
    uint32_t flags;          /* enum capture_sample_flag */
    capture_id trace;        /* the innermost one on the stack */
    uint32_t trace_position; /* an offset in its code, an exit, or CAPTURE_POSITION_UNKNOWN */
    capture_id zone;
    uint64_t zone_instance; /* the innermost open one, where zones are timed; else 0 */
    /* On the CPU: 1 + how often the thread blocked since its last such sample; 0 if unknown. */
    uint32_t waits;
    uint64_t objects; /* heap mode: how many the bytes are in */
};

struct capture_zone_instance {
    uint64_t time;     /* its start */
    uint64_t duration; /* in nanoseconds */
    capture_id zone;
    capture_id thread;
    uint64_t instance; /* unique in its process, and not 0 */
    uint64_t parent_instance;
};

enum capture_wait_flag {
    CAPTURE_WAIT_OPEN = 1 << 0, /* it was still going on at the end */
    CAPTURE_WAIT_IDLE = 1 << 1, /* it took about all of the capture */
    CAPTURE_WAIT_TWIN =
        1 << 2, /* its coroutine has waited with the very same stack before: it may be several */
};

/* Waits of coroutines that began and ended together. Their time is in samples too.
 * Lengths are nanoseconds. */
struct capture_wait {
    uint64_t time;        /* their start */
    uint64_t duration;    /* 0 if they were seen only once */
    uint64_t uncertainty; /* how much longer they may have been */
    uint64_t total;       /* the time that their samples stand for */
    uint32_t count;
    uint32_t flags; /* enum capture_wait_flag */
    /* As in their samples. */
    capture_id stack, thread, vm;
    uint32_t state;
    capture_id zone;
    uint64_t zone_instance;
};

/* ROW(KIND, struct's name, table in the catalog, tag, storage). Readers skip an unknown record with an even
 * tag and refuse one with an odd tag, so a kind that can be ignored without harm takes an even one. */
#define CAPTURE_RECORDS(ROW)                                                                                 \
    ROW(HEADER, header, headers, 1, EVENT)                                                                   \
    ROW(PROCESS, process, processes, 3, DEFINITION)                                                          \
    ROW(THREAD, thread, threads, 5, DEFINITION)                                                              \
    ROW(FUNCTION, function, functions, 7, DEFINITION)                                                        \
    ROW(LOCATION, location, locations, 9, DEFINITION)                                                        \
    ROW(STACK, stack, stacks, 11, DEFINITION)                                                                \
    ROW(SAMPLE, sample, samples, 13, STREAM)                                                                 \
    ROW(END, end, ends, 2, EVENT)                                                                            \
    ROW(NOTICE, notice, notices, 4, DEFINITION)                                                              \
    ROW(COUNTERS, counters, counters, 6, EVENT)                                                              \
    ROW(VM_BUILD, vm_build, vm_builds, 8, DEFINITION)                                                        \
    ROW(VM, vm, vms, 10, DEFINITION)                                                                         \
    ROW(MODULE, module, modules, 12, DEFINITION)                                                             \
    ROW(SOURCE, source, sources, 14, DEFINITION)                                                             \
    ROW(BYTECODE, bytecode, bytecodes, 16, DEFINITION)                                                       \
    ROW(TRACE, trace, traces, 18, DEFINITION)                                                                \
    ROW(TRACE_RANGE, trace_range, trace_ranges, 20, DEFINITION)                                              \
    ROW(TRACE_TARGET, trace_target, trace_targets, 22, DEFINITION)                                           \
    ROW(FLUSH, flush, flushes, 24, EVENT)                                                                    \
    ROW(ABORT, abort, aborts, 26, EVENT)                                                                     \
    ROW(ZONE, zone, zones, 28, DEFINITION)                                                                   \
    ROW(ZONE_INSTANCE, zone_instance, zone_instances, 30, STREAM)                                            \
    ROW(HEAP, heap, heaps, 15, EVENT)                                                                        \
    ROW(PROCESSOR, processor, processors, 17, EVENT)                                                         \
    ROW(HEAP_STEP, heap_step, heap_steps, 32, EVENT)                                                         \
    ROW(WAIT, wait, waits, 36, STREAM)

#define CAPTURE_KIND_ROW(KIND, name, table, tag, storage) CAPTURE_##KIND,
enum capture_kind {
    CAPTURE_RECORDS(CAPTURE_KIND_ROW) CAPTURE_KIND_COUNT
};
