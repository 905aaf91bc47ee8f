/* The open zones of each thread and coroutine, as the handler reads them. Only the thread that a
 * handler interrupts changes them (agent/instruments/zones.c), in an order that keeps them consistent
 * at every instruction. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "base/hash.h"
#include "contract/record_zones.h"
#include "contract/vm_layout.h"

/* Padded to 8 bytes. The name is a copy: a Lua string may be collected while its zone is open. */
struct open_zone {
    uint64_t start; /* as in record_zone */
    uint64_t order; /* of its push, among this thread's */
    uint32_t previous_size;
    uint32_t name_size;
    char name[];
};

struct zone_stack {
    uint8_t *zones; /* struct open_zone, outermost first */
    uint32_t size, capacity;
    uint32_t innermost; /* its offset */
    uint32_t depth;
    uint32_t left_out; /* pushed past the limit, or with no memory left, and not yet popped */
};

/* Stale, left by a dead coroutine, unless `thread` has ZONE_MARK. */
struct coroutine_zones {
    vm_address thread;
    struct coroutine_zones *next;
    struct zone_stack stack;
};

enum {
    ZONE_BUCKETS = 2048,
    /* Stored in a lua_State's dummy_ffid, where any nonzero value works for LuaJIT. LuaJIT resets that byte
     * to 1 when it creates or recycles a coroutine, so the mark dies with the coroutine, even if the next one
     * has the same address. */
    ZONE_MARK = 0xff
};

/* One for each VM. */
struct zone_table {
    struct coroutine_zones *recent;
    const void *running_thread; /* where the VM keeps it */
    uint64_t reference_mask;
    int32_t mark_offset;
    uint32_t count, sweep_at;
    struct coroutine_zones **buckets; /* NULL until the first push */
    vm_address global;
    const struct vm_build *build; /* NULL once the VM is being closed */
};

enum {
    VM_DIRECTORY_CAPACITY = 16384,
    /* A VM's key is within this many entries of its hash, so removing one needs no tombstone. */
    VM_DIRECTORY_WINDOW = 32
};

/* The zone_table of each VM that ljprof has written to, by the address of its global_State. */
struct vm_directory {
    _Atomic vm_address keys[VM_DIRECTORY_CAPACITY];
    struct zone_table *_Atomic zones[VM_DIRECTORY_CAPACITY];
};

static inline uint32_t vm_directory_window(vm_address global)
{
    uint32_t windows = VM_DIRECTORY_CAPACITY / VM_DIRECTORY_WINDOW;
    return hash_for_bucket(global) % windows * VM_DIRECTORY_WINDOW;
}

static inline uint32_t open_zone_size(uint32_t name_size)
{
    return (uint32_t)sizeof(struct open_zone) + ((name_size + 7) & ~7U);
}

static inline size_t zone_bucket_of(vm_address thread)
{
    return hash_for_bucket(thread) % ZONE_BUCKETS;
}
