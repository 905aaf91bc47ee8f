#include "agent/linking/next.h"

#include <signal.h>
#include <stdint.h>

#include "agent/linking/system_call.h"

#define NAME_ROW(name) #name,
const char *const interposed_names[INTERPOSED_COUNT] = {INTERPOSED(NAME_ROW)};

static _Atomic any_function definitions[INTERPOSED_COUNT], libc_definitions[INTERPOSED_COUNT];

/* Tests with a function that no other library wraps. */
bool next_precedes_libc(void)
{
    return (uintptr_t)dlsym(RTLD_DEFAULT, "__sysv_signal") == (uintptr_t)__sysv_signal;
}

/* With an old glibc, a host that has no libpthread leaves the agent's stand-ins as the first definitions. */
static bool is_own(const void *address)
{
    Dl_info own, found;
    return dladdr(definitions, &own) && dladdr(address, &found) && own.dli_fbase == found.dli_fbase;
}

any_function next_definition(enum interposed function)
{
    if (!definitions[function]) {
        /* A redirected call must still reach the wrapper, such as a sanitizer's, that it was bound to. */
        const char *name = interposed_names[function];
        void *found = next_precedes_libc() ? NULL : libc_find(RTLD_DEFAULT, name);
        definitions[function] =
            (any_function)(uintptr_t)(found && !is_own(found) ? found : libc_find(RTLD_NEXT, name));
    }
    return definitions[function];
}

void *libc_symbol(const char *name)
{
    static void *libc;
    Dl_info module;
    if (!libc && dladdr((void *)(uintptr_t)next_definition(INTERPOSED___sysv_signal), &module))
        libc = dlopen(module.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    return libc ? dlsym(libc, name) : NULL;
}

any_function libc_definition(enum interposed function)
{
    return libc_definitions[function] ? libc_definitions[function] : next_definition(function);
}

void next_resolve_all(void)
{
    for (enum interposed function = 0; function < INTERPOSED_COUNT; function++)
        if (function != INTERPOSED_sigvec) /* which libc no longer offers */
            next_definition(function);
    system_call_resolve((system_call *)(uintptr_t)dlsym(RTLD_DEFAULT, "syscall"),
                        (system_call *)next_definition(INTERPOSED_syscall));
    dlerror(); /* or the host would find the agent's error */
}

void next_resolve_libc(void)
{
    static const enum interposed needed[] = {INTERPOSED_sigaction, INTERPOSED_sigaltstack};
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
        libc_definitions[needed[i]] = (any_function)(uintptr_t)libc_symbol(interposed_names[needed[i]]);
}
