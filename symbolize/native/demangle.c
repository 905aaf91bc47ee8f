#include "symbolize/native/demangle.h"

#include <string.h>

#include "base/allocate.h"

/* From libsupc++'s archive: loading libstdc++ would slow the start of every profiled program. */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *size,
                     int *status); /* NOLINT: the ABI's name */

char *demangle(const char *symbol)
{
    int status = 0;
    /* Without this test, a C function called "f" would be taken for the type float. */
    char *name = strncmp(symbol, "_Z", 2) == 0 ? __cxa_demangle(symbol, NULL, NULL, &status) : NULL;
    return name ? name : copy_text(symbol);
}
