#include "symbolize/native/demangle.h"

#include "base/allocate.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

typedef char *demangler(const char *symbol, char *buffer, size_t *size, int *status);

/* Loaded on first need: linking libstdc++ would slow the start of every profiled program. */
static demangler *find_demangler(void)
{
    static bool tried;
    static demangler *found;
    if (!tried) {
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
        found = library ? (demangler *)dlsym(library, "__cxa_demangle") : NULL;
        tried = true;
    }
    return found;
}

char *demangle(const char *symbol)
{
    /* Without this test, a C function called "f" would be taken for the type float. */
    demangler *convert = strncmp(symbol, "_Z", 2) == 0 ? find_demangler() : NULL;
    int status = 0;
    char *name = convert ? convert(symbol, NULL, NULL, &status) : NULL;
    return name ? name : copy_text(symbol);
}
