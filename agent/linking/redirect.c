#include "agent/linking/redirect.h"

#include "agent/linking/import_patch.h"
#include "agent/linking/next.h"
#include "agent/state/process.h"

#define FUNCTION_ROW(name) (any_function)(name),
static const any_function replacements[INTERPOSED_COUNT] = {INTERPOSED(FUNCTION_ROW)};

static _Atomic bool is_needed;
static bool is_begun;

/* The loader appends, so unless something was unloaded only the end of its list is new. */
struct progress {
    size_t position, done;
    unsigned long long unloads;
};

static bool is_relocated(const struct dl_phdr_info *module)
{
    struct loaded_module found;
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_LOAD)
            return find_module_in_self(&own_view, module->dlpi_addr + module->dlpi_phdr[i].p_vaddr, &found);
    return true;
}

static int visit_module(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct progress *progress = argument;
    if (module->dlpi_subs != progress->unloads)
        *progress = (struct progress){.unloads = module->dlpi_subs};
    if (progress->position++ < progress->done)
        return 0;
    if (!is_relocated(module))
        return 1; /* another thread is still loading it, and will call again */
    for (size_t i = 0; i < INTERPOSED_COUNT; i++)
        import_patch(module, interposed_names[i], (vm_address)replacements[i]);
    progress->done = progress->position;
    return 0;
}

void redirect_prepare(const char *library)
{
    if (is_needed || next_precedes_libc())
        return;
    /* Once this library is global, those loaded later find its __gmon_start__. */
    dlopen(library, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    is_needed = true;
}

void redirect_all_modules(void)
{
    is_begun = is_needed;
    redirect_new_modules();
}

void redirect_new_modules(void)
{
    static struct progress progress;
    progress.position = 0;
    if (is_begun)
        dl_iterate_phdr(visit_module, &progress);
}
