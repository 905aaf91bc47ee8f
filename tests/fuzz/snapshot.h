/* One moment of a real LuaJIT process: all that a walk and its definitions read. */
#pragma once

#include "contract/vm_description.h"
#include "inspect/encode/sample_writer.h"

enum {
    SNAPSHOT_MAX_MODULES = 16,
    SNAPSHOT_MAX_PAGES = 96,
    SNAPSHOT_RING_SIZE = 64 * 1024,
};

struct snapshot_module {
    vm_address start, end, bias, eh_frame_header;
};

struct snapshot_page {
    vm_address address;
    uint8_t bytes[READER_PAGE_SIZE];
};

/* A file ends with its last page. */
struct snapshot {
    struct vm_layout layout;
    struct interpreter_map map;
    vm_address interpreter_start;
    struct snapshot_module vm_module, modules[SNAPSHOT_MAX_MODULES];
    struct registers registers;
    uint32_t mode;                 /* enum stack_mode */
    uint32_t everything_is_mapped; /* any other address shows one of the pages again */
    struct snapshot_page pages[];
};

/* What walks a snapshot, or the process that it is taken of. */
struct snapshot_walker {
    struct target target;
    struct walker walker;
    struct stack stack;
    struct sample_writer writer;
    struct ring_cursors cursors;
    _Alignas(8) uint8_t ring[SNAPSHOT_RING_SIZE];
};

/* Walks with empty caches, and writes the sample to the ring. `out` is zeroed, but for process.find_module,
 * process.context and walker.reader. */
static inline void snapshot_walk(const struct snapshot *snapshot, struct snapshot_walker *out)
{
    struct vm_build *build = &out->target.builds[0];
    build->layout = &snapshot->layout;
    build->map = &snapshot->map;
    build->module_start = snapshot->vm_module.start;
    build->module_end = snapshot->vm_module.end;
    build->interpreter_start = snapshot->interpreter_start;
    walker_init(&out->walker, &out->target);
    sample_writer_init(&out->writer, (struct ring){&out->cursors, out->ring, sizeof out->ring}, &out->walker);
    walker_walk(&out->walker, &snapshot->registers, snapshot->mode, &out->stack);
    sample_writer_write(&out->writer, &out->stack, &(struct sample_facts){.time = 1000000000, .weight = 1});
}

/* No file has this name, so the ring's fuzzer does not spend its time reading symbols. */
#define SNAPSHOT_MODULE_PATH "/nonexistent/module.so"
