#pragma once

#include <stdint.h>

/* An instruction as `luajit -bl` shows it: "ADDVV    2   0   1", "FORI     3 => 0009". `opcode_names` are
 * those of its capture_vm_build. The caller frees it. */
char *bytecode_text(uint32_t word, uint32_t position, const char *opcode_names);
