#include "agent/interpose/next.h"

#include <stdint.h>

#define NAME_ROW(name) #name,
const char *const interposed_names[INTERPOSED_COUNT] = {INTERPOSED(NAME_ROW)};

static _Atomic any_function definitions[INTERPOSED_COUNT];

any_function next_definition(enum interposed function)
{
    if (!definitions[function]) {
        /* A program that names libc before this library has nothing next, but then libc comes first. */
        void *address = dlsym(RTLD_NEXT, interposed_names[function]);
        if (!address)
            address = dlsym(RTLD_DEFAULT, interposed_names[function]);
        definitions[function] = (any_function)(uintptr_t)address;
    }
    return definitions[function];
}

void next_resolve_all(void)
{
    for (enum interposed function = 0; function < INTERPOSED_COUNT; function++)
        next_definition(function);
}
