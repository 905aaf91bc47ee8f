#include "tests/names/live_vm.h"

#include <lualib.h>
#include <stdlib.h>

#include "base/allocate.h"
#include "inspect/layout/discover.h"
#include "inspect/luajit/value.h"

enum {
    RING_SIZE = 512 * 1024
};

static int find_first(struct dl_phdr_info *info, size_t size, void *module)
{
    (void)size;
    return find_lua_module(info, module);
}

static const struct vm_description *description(void)
{
    static struct vm_description described;
    struct lua_module module;
    if (!described.layout.features) {
        assert_true(dl_iterate_phdr(find_first, &module));
        assert_true(describe_vm(&module, &(struct describe_options){.without_child = true}, &described));
    }
    return &described;
}

int live_vm_open(void **state)
{
    struct live_vm *vm = *state = aligned_alloc(_Alignof(struct live_vm), sizeof *vm);
    assert_non_null(vm);
    memset(vm, 0, sizeof *vm);
    vm->description = description();
    vm->build.layout = &vm->description->layout;
    vm->lua = luaL_newstate();
    luaL_openlibs(vm->lua);
    vm->global = member((uintptr_t)vm->lua, vm->build.layout->thread.size);
    vm->payload = allocate(RING_SIZE, 1);
    opcode_map_init(&vm->opcodes, vm->description);
    reader_init_self(&vm->walker.reader, true);
    static const struct target empty_target;
    walker_init(&vm->walker, &empty_target);
    sample_writer_init(&vm->writer, (struct ring){&vm->cursors, allocate(RING_SIZE, 1), RING_SIZE},
                       &vm->walker);
    return 0;
}

int live_vm_close(void **state)
{
    struct live_vm *vm = *state;
    lua_close(vm->lua);
    free(vm->writer.ring.data);
    free(vm->payload);
    free(vm);
    return 0;
}

void live_vm_load(struct live_vm *vm, const char *source, const char *chunk_name)
{
    if (luaL_loadbuffer(vm->lua, source, strlen(source), chunk_name))
        fail_msg("%s", lua_tostring(vm->lua, -1));
}

void live_vm_run(struct live_vm *vm, const char *source)
{
    live_vm_load(vm, source, "=test");
    if (lua_pcall(vm->lua, 0, 1, 0))
        fail_msg("%s", lua_tostring(vm->lua, -1));
}

vm_address live_vm_top_prototype(struct live_vm *vm)
{
    const struct vm_layout *layout = vm->build.layout;
    assert_true(lua_isfunction(vm->lua, -1));
    reader_forget(&vm->walker.reader);
    vm_address closure = (uintptr_t)lua_topointer(vm->lua, -1);
    return member(read_ref(&vm->walker.reader, layout, member(closure, layout->function.bytecode)),
                  -layout->prototype.size);
}

enum definition_result live_vm_define(struct live_vm *vm, vm_address prototype, struct sample_frame *frame)
{
    reader_forget(&vm->walker.reader);
    vm->writer.round++;
    return define_prototype(&vm->writer, &vm->build, prototype, 0, frame);
}

struct prototype *live_vm_receive(struct live_vm *vm)
{
    struct record_header header = {0};
    if (ring_read(&vm->writer.ring, &header, vm->payload) != RING_RECORD)
        return NULL;
    assert_int_equal(header.type, RECORD_PROTOTYPE);
    struct prototype *prototype = prototype_decode(vm->payload, header.size, vm->build.layout, &vm->opcodes);
    assert_non_null(prototype);
    return prototype;
}

struct prototype *live_vm_prototype(struct live_vm *vm, vm_address prototype)
{
    sample_writer_forget(&vm->writer);
    assert_int_equal(live_vm_define(vm, prototype, &(struct sample_frame){0}), DEFINITION_READY);
    struct prototype *received = live_vm_receive(vm);
    assert_non_null(received);
    return received;
}
