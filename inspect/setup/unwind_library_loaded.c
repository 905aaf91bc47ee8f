#include "inspect/unwind/library.h"

#include <dlfcn.h>
#include <stddef.h>

#include "inspect/unwind/entry_points.h"

/* libunwind's header turns each name into that of its processor's symbol. */
#define QUOTE(name) #name
#define SYMBOL(name) QUOTE(name)
#define FIND(library, pointer, name) ((pointer) = (__typeof__(pointer))dlsym(library, SYMBOL(name)))

const char *unwind_library_load(const struct unwind_guard *guard)
{
    struct unwind_entry_points *entries = &unwind_entry_points;
    if (entries->space)
        return NULL;
    void *library = dlopen("libunwind-" SYMBOL(UNW_TARGET) ".so.8", RTLD_NOW | RTLD_LOCAL);
    unw_addr_space_t (*create_space)(unw_accessors_t *, int);
    if (!library || !FIND(library, create_space, unw_create_addr_space) ||
        !FIND(library, entries->init_remote, unw_init_remote) || !FIND(library, entries->step, unw_step) ||
        !FIND(library, entries->get_accessors, unw_get_accessors) ||
        !FIND(library, entries->get_reg, unw_get_reg) ||
        !FIND(library, entries->search_table, UNW_OBJ(dwarf_search_unwind_table))) {
        dlerror(); /* or the host would find our error */
        return "libunwind could not be loaded, so stacks have no C frames: install libunwind8";
    }
    entries->guard = guard;
    /* A new address space caches nothing, so it takes no lock of its own and never goes stale. */
    entries->space = create_space(&unwind_accessors, 0);
    return entries->space ? NULL : "libunwind could not be set up: out of memory";
}
