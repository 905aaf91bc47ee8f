/* Tells the recorder why code is not compiled. Async-signal-safe, and writes nothing to the VM. */
#pragma once

#include "contract/record_abort.h"
#include "inspect/walk/stack.h"

struct sample_writer;

/* What has been sent of a penalty cache. Initialise it to zero. */
struct penalty_watch {
    uint64_t next_time;
    vm_address global;
    bool jit_is_off;
    uint64_t entries[PENALTY_SLOTS];
};

/* Sends what is new in the penalty cache of the stack's VM, if it is time to look again. */
void watch_penalties(struct sample_writer *writer, const struct stack *stack, uint64_t time);

/* Sends one of LuaJIT's abort events. The caller fills in all of `record` but the slots and vm_build.
 * `stop_prototype` may be 0. Returns false if the ring had no room. */
bool write_abort(struct sample_writer *writer, const struct vm_build *build, vm_address start_prototype,
                 vm_address stop_prototype, struct record_abort record);
