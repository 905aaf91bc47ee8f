/* A lock for short, rare work. The child of a fork can simply release it. */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

struct spin_lock {
    atomic_bool held;
};

static inline bool spin_lock_try(struct spin_lock *lock)
{
    return !atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
}

static inline void spin_lock_acquire(struct spin_lock *lock)
{
    while (!spin_lock_try(lock))
        sched_yield();
}

static inline void spin_lock_release(struct spin_lock *lock)
{
    atomic_store_explicit(&lock->held, false, memory_order_release);
}
