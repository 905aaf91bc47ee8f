/* What a heap capture says about the memory of its processes. */
#pragma once

#include "cli/profile/profile.h"

/* Of all the processes in a capture. */
struct process_bytes {
    uint64_t lua, other, shared, copied;
    uint64_t held_nanoseconds;
    uint32_t vm_count;
    bool is_known;
};

struct process_bytes process_bytes_of(const struct profile *profile);
