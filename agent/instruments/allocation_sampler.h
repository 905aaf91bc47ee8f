/* Samples the calls to a Lua allocator. */
#pragma once

#include "agent/instruments/sample_points.h"
#include "agent/instruments/sampled_blocks.h"
#include "agent/sampler/lua_api.h"

extern _Thread_local struct sample_points allocation_points;

/* The number of the newest sampled block. It increases with each sample. */
uint64_t allocation_sampler_newest(void);

/* For a VM that is being closed, whose last frees will not be seen. */
void allocation_sampler_forget_heap(vm_address global, const void *context);

void *allocation_sampler_slow_path(void *context, void *block, size_t old_size, size_t new_size,
                                   lua_Alloc original);

/* Calls `original`. For a block that grows only the growth counts, as in collectgarbage("count"). */
static inline void *allocation_sampler_call(void *context, void *block, size_t old_size, size_t new_size,
                                            lua_Alloc original)
{
    if (!block) {
        allocation_points.until_next -= (int64_t)new_size;
        if (__builtin_expect(allocation_points.until_next >= 0, 1))
            return original(context, block, old_size, new_size);
    } else if (!new_size) {
        if (__builtin_expect(!sampled_blocks_may_hold(block), 1))
            return original(context, block, old_size, new_size);
    } else {
        allocation_points.until_next -= new_size > old_size ? (int64_t)(new_size - old_size) : 0;
        if (allocation_points.until_next >= 0 && !sampled_blocks_may_hold(block))
            return original(context, block, old_size, new_size);
    }
    return allocation_sampler_slow_path(context, block, old_size, new_size, original);
}

/* Call it at the end of a GC cycle. A finalized object is dead, although only the next cycle frees it. */
void allocation_sampler_drop_finalized(vm_address global, const struct vm_layout *layout);
