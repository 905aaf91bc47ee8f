#include "cli/heap/look.h"

#include "cli/terminal/progress.h"

void look_restart(struct look *look)
{
    for (size_t i = 0; i < look->vms.count; i++)
        heap_paths_deinit(&look->vms.items[i].paths);
    look->vms.count = look->registers.count = look->stack_words.count = 0;
}

void look_deinit(struct look *look)
{
    look_restart(look);
    for (size_t i = 0; i < look->warnings.count; i++)
        free(look->warnings.items[i]);
    free(look->warnings.items);
    free(look->vms.items);
    free(look->registers.items);
    free(look->stack_words.items);
    free(look->command);
}

void look_add_thread(struct look *look, struct reader *reader, const struct registers *registers)
{
    /* Enough for the few calls between a table's resize and the allocator. */
    enum {
        STACK_WORDS = 96
    };
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (register_known(registers, i))
            *ARRAY_PUSH(look->registers) = registers->value[i];
    for (vm_address i = 0; i < STACK_WORDS && register_known(registers, REGISTER_SP); i++)
        *ARRAY_PUSH(look->stack_words) =
            read_u64(reader, registers->value[REGISTER_SP] + i * sizeof(uint64_t));
}

/* With no `build`, that of any Lua in the target. */
static const struct vm_description *description_of(const struct remote_target *remote,
                                                   const struct vm_build *build)
{
    for (size_t i = 0; i < remote->modules.count; i++) {
        const struct remote_module *module = &remote->modules.items[i];
        if (module->build && (!build || module->interpreter_start == build->interpreter_start))
            return &module->build->description;
    }
    return NULL;
}

char *keep_readable_vms(struct remote_target *remote, found_vm_list *vms, const char *subject)
{
    size_t found_count = vms->count;
    vms->count = 0;
    for (size_t i = 0; i < found_count; i++) {
        struct heap_layout layout;
        remote_target_learn(remote,
                            &(struct stack){.build = vms->items[i].build, .global = vms->items[i].global});
        if (heap_layout_init(&layout, vms->items[i].build->layout))
            vms->items[vms->count++] = vms->items[i];
    }
    const struct vm_description *lua = description_of(remote, NULL);
    if (vms->count)
        return NULL;
    if (!lua)
        return format_text("%s has no LuaJIT: choose the process that runs Lua, such as a worker", subject);
    if (found_count || !(lua->layout.features & VM_FEATURE_LUA_STACKS))
        return format_text("cannot read the heap of %s: %s", subject,
                           *lua->problem ? lua->problem : "its build of LuaJIT is not known; report it");
    return format_text("%s has %s but no open VM: look while it runs Lua code", subject, lua->version);
}

void look_at_vms(struct look *look, const struct remote_target *remote, const found_vm_list *vms,
                 struct reader *reader, uint64_t readable_size, struct heap_sources *sources)
{
    for (size_t i = 0; i < vms->count; i++) {
        const struct found_vm *found = &vms->items[i];
        struct vm_heap heap;
        if (!vm_is_open(reader, found->build, found->global) ||
            !vm_heap_init(&heap, reader, found->build->layout, found->global, readable_size))
            continue;
        heap.words = (struct thread_words){look->registers.items, look->stack_words.items,
                                           look->registers.count, look->stack_words.count};
        struct seen_vm *vm = ARRAY_PUSH(look->vms);
        *vm = (struct seen_vm){.global = found->global, .description = description_of(remote, found->build)};
        heap_paths_find(&vm->paths, &heap, vm->description, sources, progress_show);
    }
    progress_end();
}

bool look_is_sound(const struct look *look)
{
    for (size_t i = 0; i < look->vms.count; i++)
        if (look->vms.items[i].paths.damage_count || heap_paths_missed_bytes(&look->vms.items[i].paths))
            return false;
    return true;
}
