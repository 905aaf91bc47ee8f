/* What ljprof keeps for one VM that it has written to. It is a userdata in the VM's registry, so it lasts to
 * the VM's last finalizer, and its own tells when the VM is being closed. */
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
    bool has_trace_handler;         /* ours stands before the host's */
    bool has_record_handler;        /* for the abort guard */
    uint32_t unheard_trace;         /* it may have been finished while trace events were muted */
    uint32_t heap_epoch;            /* in which the recorder was told of this heap */
    uint32_t perf_epoch;            /* in which all its traces were named for perf */
    uint64_t sample_seen;           /* the newest allocation sample at the last collection */
    uint32_t collections_to_report; /* until every sampled block has been through one */
    struct zone_table zones;
};
