#include "agent/sampler/instrument_state.h"

#include "agent/state/process.h"
#include "base/hash.h"

struct instrument_state instrument_state;

static uint32_t instruments_of(const struct recording_settings *settings)
{
    return (settings->precise ? INSTRUMENT_PRECISE : 0U) |
           (settings->mode == SAMPLING_ALLOC ? INSTRUMENT_ALLOCATIONS : 0U) |
           (settings->jit_events ? INSTRUMENT_JIT_EVENTS : 0U) |
           (settings->perf_map ? INSTRUMENT_PERF_MAP : 0U) | (settings->jitdump ? INSTRUMENT_JITDUMP : 0U) |
           (settings->zone_times ? INSTRUMENT_ZONE_TIMES : 0U);
}

void instruments_follow_session(void)
{
    const struct session *session = current_session();
    uint32_t epoch = session ? session->epoch : 0;
    uint64_t recording = 0;
    if (epoch) {
        uint64_t hash =
            (session->cookie + ((uint64_t)this_process.identity.pid << 32) + epoch) * GOLDEN_MULTIPLIER;
        recording = (hash >> 32 | 1) << 32 | instruments_of(&session->settings);
    }
    if (instrument_state.recording != recording)
        instrument_state.recording = recording;
}

struct host_lua *host_lua_of(const struct vm_build *build)
{
    for (unsigned i = 0; build && i < TARGET_MAX_VM_BUILDS; i++)
        if (atomic_load_explicit(&instrument_state.luas[i].build, memory_order_acquire) == build)
            return &instrument_state.luas[i];
    return NULL;
}
