/* What the handler knows of the instruments: the parts of ljprof that write to a VM, and do so only on
 * request. Async-signal-safe. */
#pragma once

#include "agent/sampler/lua_api.h"
#include "inspect/layout/discover.h"
#include "inspect/memory/target.h"

enum instrument {
    INSTRUMENT_PRECISE = 1 << 0,
    INSTRUMENT_ALLOCATIONS = 1 << 1,
    INSTRUMENT_JIT_EVENTS = 1 << 2,
    INSTRUMENT_PERF_MAP = 1 << 3,
    INSTRUMENT_JITDUMP = 1 << 4,
    INSTRUMENT_ZONE_TIMES = 1 << 5,

    INSTRUMENTS_FOR_PERF = INSTRUMENT_PERF_MAP | INSTRUMENT_JITDUMP,
    INSTRUMENTS_ON_TRACE_EVENTS = INSTRUMENT_JIT_EVENTS | INSTRUMENTS_FOR_PERF,
    INSTRUMENTS_IN_EVERY_VM = INSTRUMENT_PRECISE | INSTRUMENT_ALLOCATIONS | INSTRUMENTS_ON_TRACE_EVENTS
};

/* One copy of LuaJIT that exports its API. */
struct host_lua {
    const struct vm_build *_Atomic build; /* stored last; NULL in an unused entry */
    const struct vm_layout *layout;
    struct lua_module module;
    struct lua_api api;
    vm_address code_start, code_end; /* what is surely LuaJIT's own, in a module that may hold the host too */
    atomic_bool reports_new_vms;
    lua_Hook safe_point_hook;
    lua_CFunction jit_attach; /* LuaJIT's own, once it has been replaced in some VM */
};

struct instrument_state {
    /* The wanted instruments in the low half, recording_key in the high half, so
     * both change atomically. */
    _Atomic uint64_t recording;
    struct host_lua luas[TARGET_MAX_VM_BUILDS];
};

extern struct instrument_state instrument_state;

/* Takes note of what the session is recording now, if anything. */
void instruments_follow_session(void);

static inline bool instrument_is_wanted(uint32_t any_of)
{
    return atomic_load_explicit(&instrument_state.recording, memory_order_relaxed) & any_of;
}

/* Identifies the current recording in this process, or is 0 if there is none. Unlike the session's epoch, it
 * also changes with a fork or a new session, so that every VM is visited again. */
static inline uint32_t recording_key(void)
{
    return (uint32_t)(atomic_load_explicit(&instrument_state.recording, memory_order_relaxed) >> 32);
}

/* NULL if that build does not export its API. */
struct host_lua *host_lua_of(const struct vm_build *build);
