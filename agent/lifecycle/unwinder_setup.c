#include "agent/lifecycle/unwinder_setup.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "agent/linking/import_patch.h"
#include "agent/linking/sanitizers.h"
#include "agent/sampler/fork_gate.h"
#include "inspect/unwind/entry_points.h"
#include "inspect/unwind/library.h"

static _Thread_local bool is_setting_up;

/* Fail only during our set-up. A host that uses the same libunwind still gets the pipe, because libunwind
 * retries when it has none. */
static int pipe_unless_setting_up(int ends[2], int flags)
{
    errno = EMFILE;
    return is_setting_up ? -1 : pipe2(ends, flags);
}

static vm_address choose_pipe(const char *name, vm_address present, void *context)
{
    (void)present;
    (void)context;
    return strcmp(name, "pipe2") == 0 ? (vm_address)pipe_unless_setting_up : 0;
}

bool unwinder_set_up(void)
{
    if (unwind_entry_points.space)
        return true;
    if (unwind_library_load(&fork_gate_guard))
        return false;
    vm_address library = (vm_address)unwind_entry_points.step;
    sanitizers_bypass_in(library);
    import_patch_each_at(library, choose_pipe, NULL);
    is_setting_up = true;
    unwind_entry_points.get_accessors(unwind_entry_points.space);
    is_setting_up = false;
    return true;
}
