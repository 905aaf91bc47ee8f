/* LuaJIT's reasons for an abort, in the words of `luajit -jv`. */
#pragma once

#include "cli/decode/vms.h"

struct abort_reason {
    char text[160];
};

/* With `detail` in the place of the text's %s or %d. */
struct abort_reason abort_reason(const struct decoded_vm *vm, uint32_t error, const char *detail);

bool error_is_about_bytecode(const struct decoded_vm *vm, uint32_t error);

/* The error for a bytecode that is not compiled. */
uint32_t bytecode_error(const struct decoded_vm *vm);

/* Whether the error only means that trace recording began at a bad moment. LuaJIT then simply tries again. */
bool error_is_bad_luck(const struct decoded_vm *vm, uint32_t error);
