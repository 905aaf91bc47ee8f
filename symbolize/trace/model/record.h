/* A RECORD_TRACE, parsed and validated. */
#pragma once

#include <stddef.h>

#include "contract/frame.h"
#include "contract/record_trace.h"
#include "symbolize/lua/prototype.h"

struct trace;

/* Takes the payload of a RECORD_TRACE, and what the ring's PROTOTYPE_SLOTS slots mean now (NULL for nothing).
 * It retains the prototypes that it needs. Returns NULL if the record is malformed. `vm` must outlive the
 * trace. It is cheap, because the analysis is done on demand. */
struct trace *trace_parse(const struct vm_description *vm, const void *payload, size_t size,
                          struct prototype *const *prototypes);
void trace_free(struct trace *trace);

/* Its number, parent, link and so on. */
const struct record_trace *trace_header(const struct trace *trace);

struct trace_frame {
    enum frame_kind kind;        /* FRAME_LUA, FRAME_BUILTIN or FRAME_UNKNOWN */
    uint32_t position;           /* as that kind defines it; a FRAME_LUA's may be POSITION_UNKNOWN */
    struct prototype *prototype; /* for FRAME_LUA */
};

/* The function and the bytecode where the trace starts. */
struct trace_frame trace_start(const struct trace *trace);

enum trace_branch {
    TRACE_BRANCH_NONE,
    TRACE_BRANCH_INSIDE, /* a jump within the trace */
    TRACE_BRANCH_EXIT,   /* a guard's jump to its exit stub, or to the side trace that took its place */
    TRACE_BRANCH_LINK,   /* the last jump, to another trace or the interpreter */
    TRACE_BRANCH_CALL
};

struct trace_instruction {
    uint32_t offset, size;
    enum trace_branch branch;
    uint32_t exit;     /* for TRACE_BRANCH_EXIT, its number or POSITION_UNKNOWN */
    vm_address target; /* of a branch, at run time; 0 if it is not a constant */
};

/* The machine code, trace_header()->code_count bytes: none if the trace came in a short form. */
const uint8_t *trace_code(const struct trace *trace);
