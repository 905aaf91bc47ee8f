/* The records in a ring. Each has its payload in the header of the same name.
 *
 * Addresses are not identities, so a sample refers to modules, prototypes and traces by slot. Slots belong
 * to one ring. A definition says what a slot means from there on, until it is defined again. The recorder
 * mirrors the slots, so neither side grows however much code the host loads. */
#pragma once

enum record_type {
    RECORD_SAMPLE = 1,
    RECORD_MODULE,
    RECORD_PROTOTYPE,
    RECORD_TRACE,
    RECORD_PROCESS,
    RECORD_THREAD,
    RECORD_PENALTIES,
    RECORD_ABORT,
    RECORD_ZONES,
    RECORD_ZONE_END,
    RECORD_HEAP,
    RECORD_WARNING, /* its payload is the text, with no NUL */
    RECORD_VM,
    RECORD_LOAD,
    RECORD_DIRECTORY, /* its payload is a working directory that the process has had, with no NUL */
    RECORD_LEAVING,   /* the process is about to exit or exec; no payload */
    RECORD_BYTECODE,  /* in record_prototype.h */
};

enum {
    MODULE_SLOTS = 256,
    PROTOTYPE_SLOTS = 4096,
    TRACE_SLOTS = 1024,
    NO_SLOT = 0xffff
};
