#include "agent/linking/libc.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

extern const char is_single_threaded __asm__("__libc_single_threaded") __attribute__((weak));

bool libc_is_single_threaded(void)
{
    return &is_single_threaded && is_single_threaded;
}

#ifdef __GLIBC__

char **libc_arguments(char **given)
{
    return given;
}

/* Before glibc 2.36, RTLD_NEXT finds the oldest version,
 * and the oldest timer_create gives another kind of id. */
void *libc_find(void *scope, const char *name)
{
    void *found = dlsym(scope, name);
    bool is_obsolete = strcmp(name, "timer_create") == 0 && found == dlvsym(scope, name, "GLIBC_2.2.5");
    void *current = is_obsolete ? dlvsym(scope, name, "GLIBC_2.3.3") : NULL;
    return current ? current : found;
}

#else

/* musl passes no arguments to a constructor. The kernel puts argc, argv, NULL and the
 * environment on the stack, below the AT_RANDOM bytes. If the program has changed its
 * environment, `environ` points elsewhere. */
char **libc_arguments(char **given)
{
    enum {
        LARGEST_DISTANCE = 1 << 20
    };
    static char *name_alone[2];
    name_alone[0] = program_invocation_name;
    if (getauxval(AT_RANDOM) - (unsigned long)environ > LARGEST_DISTANCE || environ[-1])
        return name_alone;
    given = environ - 1;
    while ((size_t)given[-1] != (size_t)(environ - 1 - given))
        given--;
    return given;
}

void *libc_find(void *scope, const char *name)
{
    return dlsym(scope, name);
}

#endif
