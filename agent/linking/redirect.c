#include "agent/linking/redirect.h"

#include <string.h>

#include "agent/linking/import_patch.h"
#include "agent/linking/next.h"
#include "agent/state/process.h"

/* Declared under other names, because the headers mark some as deprecated. The linker's --wrap renames
 * syscall to __real_syscall. */
#define DECLARATION_ROW(name) extern void stand_in_##name(void) __asm__(#name);
#define FUNCTION_ROW(name) stand_in_##name,
INTERPOSED(DECLARATION_ROW)
extern void __real_syscall(void); /* NOLINT: the linker's name */
static any_function replacements[INTERPOSED_COUNT] = {INTERPOSED(FUNCTION_ROW)};

static bool is_preloaded;
static _Atomic bool is_needed;
/* The modules that the loader has bound to the agent by itself. */
static size_t bound_at_start;

/* The loader appends to its module list, so unless a module was unloaded, only the end is new. */
struct progress {
    size_t position, done;
    unsigned long long unloads;
};

static bool is_relocated(const struct dl_phdr_info *module)
{
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_LOAD)
            return module_in_self_is_relocated(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    return true;
}

static vm_address module_start_at(vm_address address)
{
    struct loaded_module found;
    return find_module_in_self(&own_view, address, &found) ? found.start : 0;
}

/* With LD_PRELOAD, an import can bypass the agent only if it is bound to libc or not bound yet. */
static vm_address choose_stand_in(const char *name, vm_address present, void *context)
{
    const struct dl_phdr_info *module = context;
    size_t i = 0;
    while (i < INTERPOSED_COUNT &&
           (name[0] != interposed_names[i][0] || strcmp(name, interposed_names[i]) != 0))
        i++;
    if (i == INTERPOSED_COUNT)
        return 0;
    vm_address target = module_start_at(present);
    bool may_get_round = target == module_start_at((vm_address)module->dlpi_phdr) ||
                         target == module_start_at((vm_address)next_definition(INTERPOSED___sysv_signal));
    return !is_preloaded || may_get_round ? (vm_address)replacements[i] : 0;
}

static int visit_module(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct progress *progress = argument;
    if (module->dlpi_subs != progress->unloads)
        *progress = (struct progress){.unloads = module->dlpi_subs};
    size_t position = progress->position++;
    if (position < progress->done || position < bound_at_start)
        return 0;
    if (!is_relocated(module))
        return 1; /* another thread is still loading it, and will call again */
    import_patch_each(module, choose_stand_in, module);
    progress->done = progress->position;
    return 0;
}

static int count_module(struct dl_phdr_info *module, size_t size, void *count)
{
    (void)module;
    (void)size;
    ++*(size_t *)count;
    return 0;
}

void redirect_init(void)
{
    replacements[INTERPOSED_syscall] = __real_syscall;
    is_preloaded = next_precedes_libc();
    if (!is_preloaded)
        return;
    /* An ordinary module must still reach a wrapper that comes before the agent. */
    for (size_t i = 0; i < INTERPOSED_COUNT; i++)
        replacements[i] = (any_function)(uintptr_t)dlsym(RTLD_DEFAULT, interposed_names[i]);
    dl_iterate_phdr(count_module, &bound_at_start);
    is_needed = true;
}

void redirect_prepare(const char *library)
{
    if (is_needed)
        return;
    /* Once this library is global, those loaded later find its __gmon_start__. */
    dlopen(library, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    is_needed = true;
}

void redirect_new_modules(void)
{
    static struct progress progress;
    progress.position = 0;
    if (is_needed)
        dl_iterate_phdr(visit_module, &progress);
}
