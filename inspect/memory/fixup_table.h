/* What the guarded loads of every processor share; see arch/guarded_load.h. Async-signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

/* After a fault in the first of `instructions`, all of them are skipped. */
#define GUARDED(instructions)                                                                                \
    "1: " instructions "\n2:\n"                                                                              \
    ".pushsection guarded_loads, \"a\"\n.balign 4\n.long 1b - ., 2b - 1b\n.popsection"

/* The size of the guarded instructions that start at `pc`, or 0 if none do. */
size_t fixup_size_at(uint64_t pc);

/* Returns false after a fault. */
bool guarded_copy(uint64_t address, void *out, size_t size);

/* If the context is that of a guarded load, moves it past the load and returns true. */
bool guarded_load_recover(mcontext_t *context);
