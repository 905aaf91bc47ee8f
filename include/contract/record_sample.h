#pragma once

#include "contract/frame.h"

/* A sample's frame may also have the flags of enum frame_flag. */
enum sample_frame_flag {
    /* On a FRAME_LUA whose prototype was too large to send whole: the position is a line. */
    FRAME_POSITION_IS_LINE = 1 << 0,
};

/* The slot is a module's for FRAME_NATIVE and FRAME_C_FUNCTION (the position is then the address in its
 * ELF file), a prototype's for FRAME_LUA, and a trace's for FRAME_TRACE and FRAME_TRACE_EXIT. */
struct sample_frame {
    uint8_t kind;
    uint8_t flags;
    uint16_t slot;
    uint32_t position;
};

enum {
    LOAD_SLOTS = 4,
    LOAD_MAX_NAME = 1024
};

/* RECORD_LOAD: the chunk name for the FRAME_LOAD with that slot in the next sample. */
struct record_load {
    uint16_t slot;
    char name[]; /* to the record's end; only its start, if it is long */
};

enum sample_flag {
    SAMPLE_IN_KERNEL = 1 << 0, /* the time was spent in a system call or a fault under this stack */
    SAMPLE_OFF_CPU = 1 << 1,
    SAMPLE_DERIVED = 1 << 2, /* no stack was taken for it */
};

/* What the sampler knows of a sample, apart from its stack. */
struct sample_facts {
    uint64_t time;   /* CLOCK_MONOTONIC, in nanoseconds */
    uint64_t weight; /* sampling periods, or bytes in alloc mode */
    uint32_t zone;   /* 0 outside any */
    uint16_t flags;
    uint16_t waits; /* 1 + how often the thread blocked since its last sample; 0 if unknown */
};

struct record_sample {
    struct sample_facts facts;
    uint64_t vm;      /* the address of the global_State, or 0 */
    uint8_t vm_build; /* which of the session's descriptions fits the VM */
    uint8_t state;    /* enum vm_state */
    uint8_t gc_phase; /* enum gc_phase */
    uint8_t reserved[5];
    struct sample_frame frames[]; /* to the record's end, innermost first */
};
