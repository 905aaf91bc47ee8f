#include "agent/linking/sanitizers.h"

#include <string.h>

#include "agent/linking/import_patch.h"
#include "agent/linking/next.h"
#include "agent/state/process.h"

/* gcc's AddressSanitizer refuses to start behind a preloaded library, for fear that it replaces malloc. The
 * agent does not. ASAN_OPTIONS still applies, after this. */
const char *__asan_default_options(void); /* NOLINT: the sanitizer's name */
const char *__asan_default_options(void)  /* NOLINT */
{
    return "verify_asan_link_order=0";
}

/* The sanitizer must still see libraries being loaded, and the join of a thread whose start it saw. */
static bool must_stay_wrapped(const char *name)
{
    return strcmp(name, "pthread_join") == 0 || strcmp(name, "dlopen") == 0 || strcmp(name, "dlsym") == 0 ||
           strcmp(name, "dlerror") == 0;
}

static vm_address choose_libc(const char *name, vm_address present, void *sanitizer)
{
    const struct loaded_module *runtime = sanitizer;
    bool is_wrapped = present >= runtime->start && present < runtime->end;
    /* A copy-relocated variable, such as environ, is in the same module as a statically linked sanitizer. */
    bool is_variable =
        strstr(name, "environ") || strncmp(name, "std", 3) == 0 || strncmp(name, "__libc_", 7) == 0;
    return is_wrapped && !is_variable && !must_stay_wrapped(name) ? (vm_address)libc_symbol(name) : 0;
}

void sanitizers_bypass_in(vm_address address)
{
    struct loaded_module runtime;
    void *landmark = dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path");
    if (landmark && find_module_in_self(&own_view, (vm_address)landmark, &runtime)) {
        next_resolve_libc();
        import_patch_each_at(address, choose_libc, &runtime);
    }
    dlerror(); /* or the host would find the agent's error */
}
