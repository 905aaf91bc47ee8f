/* Finds each builtin's code, which names it once it has put a result in its own slot. */
#include "inspect/layout/scratch.h"

/* Several builtins share some fallbacks; such code names none of them. */
static void drop_shared_code(struct vm_layout *layout)
{
    for (int id = 0; id < VM_MAX_BUILTINS; id++) {
        int32_t code = layout->builtin_code[id];
        for (int other = id + 1; code && other < VM_MAX_BUILTINS; other++)
            if (layout->builtin_code[other] == code)
                layout->builtin_code[id] = layout->builtin_code[other] = 0;
    }
}

void calibrate_builtin_code(struct scratch *scratch)
{
    struct vm_layout *layout = scratch->layout;
    scratch_run(scratch, "=code",
                "if package.preload.ffi then require('ffi') end wrapped = coroutine.wrap(first)");
    for (vm_address object = peek_reference(scratch, scratch->global, layout->global.gc_root); object;
         object = peek_reference(scratch, object, 0)) {
        if (peek(object, layout->object.type, 1) != OBJECT_FUNCTION)
            continue;
        uint8_t id = (uint8_t)peek(object, layout->function.builtin_id, 1);
        if (id <= 1)
            continue;
        uint64_t opcode = peek(peek_reference(scratch, object, layout->function.bytecode), 0, 1);
        layout->builtin_code[id] = (int32_t)(peek(object, layout->function.c_function, 8) -
                                             scratch->survey->module->interpreter_start);
        if (opcode >= (uint64_t)layout->opcode.first_header + VM_HEADER_OPCODES && opcode < VM_MAX_HANDLERS)
            layout->builtin_of_handler[opcode] = id;
    }
    drop_shared_code(layout);
}
