#include "agent/state/allowed_calls.h"

static _Atomic unsigned allowed;

bool calls_are_allowed(enum call_group group)
{
    return atomic_load_explicit(&allowed, memory_order_relaxed) & group;
}

void calls_allow_only(unsigned groups)
{
    allowed = groups;
}
