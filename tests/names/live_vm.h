/* A real VM in the test's own process, with a ring to send its prototypes through. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <lauxlib.h>

#include "inspect/encode/sample_writer.h"
#include "symbolize/lua/prototype.h"

struct live_vm {
    struct ring_cursors cursors;
    lua_State *lua;
    vm_address global;
    const struct vm_description *description;
    struct vm_build build;
    struct opcode_map opcodes;
    struct walker walker;
    struct sample_writer writer;
    void *payload; /* of the record last read */
};

/* cmocka's set-up and tear-down. */
int live_vm_open(void **state);
int live_vm_close(void **state);
#define LIVE_VM_TEST(test) cmocka_unit_test_setup_teardown(test, live_vm_open, live_vm_close)

/* These leave the chunk, or its one result, on the stack. */
void live_vm_load(struct live_vm *vm, const char *source, const char *chunk_name);
void live_vm_run(struct live_vm *vm, const char *source);

/* Of the function on top of the stack. */
vm_address live_vm_top_prototype(struct live_vm *vm);

/* Defines a prototype as a new sample would. */
enum definition_result live_vm_define(struct live_vm *vm, vm_address prototype, struct sample_frame *frame);

/* The prototype in the ring's next record, or NULL if the ring is empty. */
struct prototype *live_vm_receive(struct live_vm *vm);

/* Has it sent, whether or not it was before. */
struct prototype *live_vm_prototype(struct live_vm *vm, vm_address prototype);
