/* A library with a function of each kind that the symbolizer meets. */
#include <unistd.h>

typedef int function(int);

function exported, __exported_alias __attribute__((alias("exported")));
function method __asm__("_ZN5shape4areaEi");
function *find_hidden(void);
pid_t (*call_and_take_address(void))(void);

int exported(int number)
{
#ifdef OTHER_VERSION
    for (volatile int i = 0; i < number; i++)
        number += getpid() % 3;
#endif
    return number + getppid();
}

static int hidden(int number)
{
    return number * number - 7;
}

function *find_hidden(void)
{
    return hidden;
}

int method(int number)
{
    return number / 3;
}

/* That puts its stub in .plt.got, beside that of __cxa_finalize. */
pid_t (*call_and_take_address(void))(void)
{
    return getpgrp() ? getpgrp : NULL;
}

/* Assembly with neither type nor size, and then code that nothing describes. */
__asm__(".text\n.globl sizeless\nsizeless:\n.cfi_startproc\nnop\nnop\nret\n.cfi_endproc\nnop\nret\n");
