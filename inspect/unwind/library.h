/* libunwind, loaded privately: if it were linked normally, it would take over the
 * host's exception handling. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* libunwind takes locks of its own, which the child of a fork must not inherit. A process that may fork while
 * it unwinds gives a guard, which is held around each use. `enter` fails if a fork is under way. */
struct unwind_guard {
    bool (*enter)(uint64_t *token);
    void (*leave)(uint64_t token);
};

/* Loads it for all walkers of this process. Not async-signal-safe. `guard` may be NULL. Returns NULL, or why
 * it failed; native stacks then end in an unknown frame. */
const char *unwind_library_load(const struct unwind_guard *guard);
