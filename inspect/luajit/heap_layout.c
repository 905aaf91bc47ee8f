#include "inspect/luajit/heap_layout.h"

static int32_t round_up(int32_t offset, int32_t alignment)
{
    return (offset + alignment - 1) / alignment * alignment;
}

static void place_global_fields(struct heap_layout *out, const struct vm_layout *vm)
{
    enum {
        RANDOM_STATE_SIZE = 32,
        /* Between the buffer and the registry: two values and a node. */
        AFTER_BUFFER = 40
    };
    int32_t reference = reference_size(vm);
    out->total = vm->global.allocator + 16;
    /* gc: root, sweep, gray, grayagain, weak, mmudata */
    out->finalizing = vm->global.gc_root + 5 * reference;
    /* cur_L, jit_base, ctype_state, [prng,] gcroot */
    out->c_types = vm->global.current_thread + 2 * reference;
    out->roots = out->c_types + reference;
    out->buffer = round_up(vm->global.vm_state + 4, reference);
    out->buffer_pointer_size = reference;
    if (out->has_string_ids) {
        out->string_table = round_up(vm->global.hook_mask + 3, 8);
        out->roots = round_up(out->roots, 8) + RANDOM_STATE_SIZE;
        out->buffer = round_up(vm->global.main_thread + reference, 8);
        out->buffer_pointer_size = (vm->global.registry - AFTER_BUFFER - out->buffer) / 4;
    }
    /* The block ends with two dispatch tables, and an instruction for each builtin in assembly. */
    int32_t handlers = (int32_t)vm->handler_count, opcodes = vm->opcode.first_header;
    out->state_size = round_up(vm->thread.size + vm->global.dispatch + (handlers + opcodes) * 8 +
                                   (handlers - opcodes - VM_HEADER_OPCODES) * 4,
                               8);
}

bool heap_layout_init(struct heap_layout *out, const struct vm_layout *vm)
{
    int32_t reference = reference_size(vm);
    *out = (struct heap_layout){
        .vm = vm,
        .has_string_ids = vm->string.id != vm->string.hash,
        .marks = vm->object.type - 1,
        .detail = vm->object.type + 1,
        .environment = 2 * reference,
        .userdata_length = 3 * reference,
        .open_upvalues = vm->thread.stack + reference,
        .stack_size = vm->thread.c_frame + 8,
        .table_size = 8 * reference,
        .upvalue_size = 6 * reference,
        .userdata_size = 6 * reference,
        .cdata_size = 2 * reference,
        /* jit_State: a trace, a pointer to one, the thread, the PC */
        .trace_size = vm->jit.pc - 16,
    };
    place_global_fields(out, vm);
    return vm->features & VM_FEATURE_HEAP_NAMES && vm->global.allocator != LAYOUT_ABSENT &&
           (out->buffer_pointer_size == 4 || out->buffer_pointer_size == 8);
}

struct string_table global_string_table(struct reader *reader, const struct heap_layout *layout,
                                        vm_address global)
{
    vm_address table = member(global, layout->string_table);
    return (struct string_table){read_u64(reader, table), (uint64_t)read_u32(reader, table + 8) + 1,
                                 read_u32(reader, table + 12)};
}

struct c_types global_c_types(struct reader *reader, const struct heap_layout *layout, vm_address global)
{
    enum {
        MAX_C_TYPES = 65536
    };
    const struct vm_layout *vm = layout->vm;
    vm_address state = vm->has_ffi ? read_ref(reader, vm, member(global, layout->c_types)) : 0;
    struct c_types types = {.state = state,
                            .entries = read_u64(reader, state),
                            .count = read_u32(reader, state + 8),
                            .capacity = read_u32(reader, state + 12),
                            .name = round_up(12, reference_size(vm))};
    types.entry_size = types.name + reference_size(vm);
    return state && types.count <= types.capacity && types.capacity <= MAX_C_TYPES ? types
                                                                                   : (struct c_types){0};
}

vm_address userdata_buffer(struct reader *reader, const struct heap_layout *layout, vm_address userdata)
{
    enum {
        KIND_BUFFER = 3
    };
    return layout->has_string_ids && read_u8(reader, member(userdata, layout->detail)) == KIND_BUFFER
               ? member(userdata, layout->userdata_size)
               : 0;
}
