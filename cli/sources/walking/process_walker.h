/* Walks the threads of a live process again and again, and follows what it loads meanwhile. */
#pragma once

#include "cli/sources/walking/stack_encoder.h"
#include "symbolize/process/process_target.h"
#include "symbolize/vm/vm_search.h"

struct process_walker {
    struct process_target process;
    struct build_catalog *catalog;
    struct stack_encoder *encoder;
    /* Code and unwind tables are copied once. */
    struct process_memory constants;
    ARRAY(struct address_range) constant_ranges;
    ARRAY(uint64_t) module_marks;     /* a hash of each module's first bytes */
    const struct known_build *learnt; /* its description has changed; whoever tells the decoder clears this */
    uint64_t next_refresh, refresh_pause;
};

/* `walker` must not move afterwards. */
void process_walker_init(struct process_walker *walker, pid_t pid, struct build_catalog *catalog);
void process_walker_deinit(struct process_walker *walker);

/* Lists the modules anew, and finds Lua in them. If it returns false, errno says why. */
bool process_walker_refresh(struct process_walker *walker);
bool process_walker_has_lua(const struct process_walker *walker);

/* Drops the copies of the last walk, and copies `pages` in one call. */
void process_walker_begin(struct process_walker *walker, const page_list *pages);

/* Walks and encodes. This is all that needs the thread to be still. `pages` are those that its last walk
 * read. Returns false if the process may not be read, or is gone. */
bool process_walker_walk(struct process_walker *walker, const struct registers *registers,
                         enum stack_mode mode, struct zone_roots zones, const page_list *pages);

/* Call it after each walk, once the thread runs again; it brings `pages` up to date. Returns false if the
 * modules or what is known of the VM have changed: the records are then dropped. */
bool process_walker_confirm(struct process_walker *walker, page_list *pages);

/* Encodes a stack that has only this frame. */
void process_walker_stand_in(struct process_walker *walker, struct frame frame);
