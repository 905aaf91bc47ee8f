/* ljprof's state for one VM that it has written to. It is a userdata in the VM's registry, so it lives until
 * the VM's last finalizer has run. Its own finalizer tells us that the VM is being closed. */
#pragma once

#include "agent/instruments/host_lua.h"
#include "agent/sampler/vm_table.h"
#include "contract/zones.h"

struct attachment {
    struct host_lua *lua;
    vm_address global;
    bool is_closed;
    bool is_precise;          /* we have set the JIT's profile mode */
    bool samples_allocations; /* our allocator is in place, perhaps under one of the host's */
    bool has_canary;
    bool has_trace_handler;         /* ours is installed, and forwards to the host's */
    bool has_record_handler;        /* for the abort guard */
    uint32_t unheard_trace;         /* it may have been finished while trace events were muted */
    uint32_t heap_recording_key;    /* when the recorder was told of this heap */
    uint32_t perf_recording_key;    /* when all its traces were named for perf */
    uint64_t sample_seen;           /* the newest allocation sample at the last collection */
    uint32_t collections_to_report; /* until every sampled block has seen a GC cycle */
    struct zone_table zones;
};
