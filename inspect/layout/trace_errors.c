#include <stdio.h>

#include "inspect/layout/survey.h"

/* By TraceError, in the words of `luajit -jv`, which is what users search for. The numbers have been the same
 * in every fork since 2.1.0-beta3; calibration checks one of them. */
static const char *const texts[] = {
    "error thrown or hook called during recording",
    "trace too short",
    "trace too long",
    "trace too deep",
    "too many snapshots",
    "blacklisted",
    "retry recording",
    "NYI: bytecode %s",
    "leaving loop in root trace",
    "inner loop in root trace",
    "loop unroll limit reached",
    "bad argument type",
    "JIT compilation disabled for function",
    "call unroll limit reached",
    "down-recursion, restarting",
    "NYI: unsupported variant of FastFunc %s",
    "NYI: return to lower frame",
    "store with nil or NaN key",
    "missing metamethod",
    "looping index lookup",
    "NYI: mixed sparse/dense table",
    "symbol not in cache",
    "NYI: unsupported C type conversion",
    "NYI: unsupported C function type",
    "guard would always fail",
    "too many PHIs",
    "persistent type instability",
    "failed to allocate mcode memory",
    "machine code too long",
    "hit mcode limit (retrying)",
    "too many spill slots",
    "inconsistent register allocation",
    "NYI: cannot assemble IR instruction %d",
    "NYI: PHI shuffling too complex",
    "NYI: register coalescing too complex",
};

void name_trace_errors(struct vm_description *description)
{
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        (void)snprintf(description->trace_errors[i], sizeof description->trace_errors[i], "%s", texts[i]);
}
