#include "agent/lifecycle/unwinder_setup.h"

#include <errno.h>
#include <unistd.h>

#include "agent/linking/import_patch.h"
#include "agent/sampler/fork_gate.h"
#include "agent/state/process.h"
#include "inspect/unwind/entry_points.h"
#include "inspect/unwind/library.h"

static _Thread_local bool is_setting_up;

/* A host that uses the same library gets its pipe: libunwind asks again when it finds none. */
static int pipe_unless_setting_up(int ends[2], int flags)
{
    errno = EMFILE;
    return is_setting_up ? -1 : pipe2(ends, flags);
}

static int patch_library(struct dl_phdr_info *module, size_t size, void *library)
{
    (void)size;
    return module->dlpi_addr == ((const struct loaded_module *)library)->bias &&
           import_patch(module, "pipe2", (vm_address)pipe_unless_setting_up);
}

bool unwinder_set_up(void)
{
    if (unwind_entry_points.space)
        return true;
    struct loaded_module library;
    if (unwind_library_load(&fork_gate_guard) ||
        !find_module_in_self(&own_view, (vm_address)unwind_entry_points.step, &library))
        return false;
    dl_iterate_phdr(patch_library, &library);
    is_setting_up = true;
    unwind_entry_points.get_accessors(unwind_entry_points.space);
    is_setting_up = false;
    return true;
}
