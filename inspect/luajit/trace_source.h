/* A trace in the VM's memory, and the functions that it refers to. Async-signal-safe. */
#pragma once

#include "contract/record_trace.h"
#include "inspect/luajit/value.h"

/* Reads an index into a trace's snapshot map, or its length. */
static inline uint32_t read_map_index(struct reader *reader, const struct vm_layout *layout,
                                      vm_address address)
{
    return layout->snapshot.map_offset_size == 2 ? read_u16(reader, address) : read_u32(reader, address);
}

struct trace_source {
    struct reader *reader;
    const struct vm_layout *layout;
    vm_address address;
    vm_address ir; /* where the instruction with reference 0 would be */
    vm_address snapshots, map;
    vm_address start_prototype;
    uint32_t first_ref, end_ref;
    uint32_t snapshot_count, map_count; /* 0 where the layout does not tell */
};

/* Returns false if there is no trace at `address`. */
bool trace_source_open(struct trace_source *source, struct reader *reader, const struct vm_layout *layout,
                       vm_address address);

/* A hash that distinguishes it from a trace that had the same address before a flush. */
uint32_t trace_source_content(const struct trace_source *source);

struct trace_snapshot trace_source_snapshot(const struct trace_source *source, uint32_t index);

struct object_constant {
    uint32_t ref, next_ref;
    enum ir_type type;
    vm_address object;
    /* For a function or a prototype. The latter has no closure. */
    vm_address closure, bytecode;
};

/* Moves on to the next one. Start with next_ref at the trace's first reference. */
bool trace_source_next_object(const struct trace_source *source, struct object_constant *constant);

/* Returns how many string constants there are, and copies up to `room` of them. */
uint32_t trace_source_strings(const struct trace_source *source, struct trace_string *out, uint32_t room);

struct trace_functions {
    uint32_t count;
    struct trace_function entries[TRACE_MAX_FUNCTIONS]; /* a Lua function's slot is left to fill */
    vm_address closures[TRACE_MAX_FUNCTIONS];           /* 0 where only the prototype is known */
};

/* The function where the trace starts comes first. Those past the limit are left out. */
void trace_source_functions(const struct trace_source *source, struct trace_functions *out);
