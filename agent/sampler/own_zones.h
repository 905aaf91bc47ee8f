/* Where this process keeps its zones. Async-signal-safe. */
#pragma once

#include "contract/record_owner.h"
#include "contract/zones.h"

/* The zones of the C API, which belong to a thread of the host. */
extern _Thread_local struct zone_stack thread_zones;

/* Whether any coroutine has had zones. */
extern atomic_bool coroutine_zones_exist;

/* The calling thread's zone roots. A root that holds no zone now is 0. */
struct zone_roots own_zone_roots(void);
