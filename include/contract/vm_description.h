/* All that the agent learns about one build of LuaJIT, as it hands it to the recorder. */
#pragma once

#include "contract/vm_layout.h"

enum {
    VM_MAX_INTERPRETER_SIZE = 24 * 1024,
    VM_MAX_OPCODES = 128,
    VM_MAX_IR_OPCODES = 128,
    VM_MAX_TRACE_ERRORS = 64,
};

/* What has confirmed a layout, besides the interpreter's code. */
enum vm_evidence {
    VM_EVIDENCE_SCRATCH_VM = 1 << 0,
    VM_EVIDENCE_FILE = 1 << 1,
};

/* Every text ends with a NUL, and is empty where it is not known. */
struct vm_description {
    struct vm_layout layout;
    uint32_t evidence;                       /* enum vm_evidence */
    char version[64];                        /* for people: "LuaJIT 2.1.0-beta3 (OpenResty), GC64" */
    char problem[512];                       /* why features are missing, and the next step */
    char builtin_names[VM_MAX_BUILTINS][32]; /* by builtin id: "string.gsub" */
    char opcode_names[VM_MAX_OPCODES][8];    /* "FNEW" */
    char ir_opcode_names[VM_MAX_IR_OPCODES][8];
    char trace_errors[VM_MAX_TRACE_ERRORS][64]; /* by TraceError: "NYI: bytecode %s" */
    uint8_t interpreter_code[VM_MAX_INTERPRETER_SIZE];
};
