/* Identifies a VM, whose address may be reused, and says how full its JIT's caches are. */
#pragma once

#include <stdint.h>

/* All zero if the VM has no compiler, or its state could not be read. Sizes are in bytes. */
struct jit_usage {
    uint32_t code_used;     /* grows with every trace, and falls only at a flush */
    uint32_t code_reserved; /* the areas that hold that code */
    uint32_t code_limit;    /* what maxmcode leaves room for, in whole areas */
    uint32_t traces;        /* the number of the newest one */
    uint32_t trace_limit;   /* maxtrace */
};

/* RECORD_VM: comes before the definitions of a sample, if anything but the time has changed. */
struct record_vm {
    uint64_t time;
    uint64_t global;
    uint32_t instance; /* random for each VM; 0 in a LuaJIT from before 2020-06 */
    struct jit_usage jit;
    uint8_t vm_build;
    uint8_t reserved[7];
};
