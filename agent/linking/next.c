#include "agent/linking/next.h"

#include <signal.h>
#include <stdint.h>

#define NAME_ROW(name) #name,
const char *const interposed_names[INTERPOSED_COUNT] = {INTERPOSED(NAME_ROW)};

static _Atomic any_function definitions[INTERPOSED_COUNT];

/* Asks about a function that nobody else wraps. */
bool next_precedes_libc(void)
{
    return (uintptr_t)dlsym(RTLD_DEFAULT, "__sysv_signal") == (uintptr_t)__sysv_signal;
}

any_function next_definition(enum interposed function)
{
    if (!definitions[function]) {
        /* A redirected call must still reach the wrapper, such as a sanitizer's, that it was bound to. */
        void *scope = next_precedes_libc() ? RTLD_NEXT : RTLD_DEFAULT;
        definitions[function] = (any_function)(uintptr_t)dlsym(scope, interposed_names[function]);
    }
    return definitions[function];
}

void next_resolve_all(void)
{
    for (enum interposed function = 0; function < INTERPOSED_COUNT; function++)
        next_definition(function);
}
