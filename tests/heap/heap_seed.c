/* Writes a real heap to standard output, for the heap's fuzzer to start from. */
#include "tests/heap/arena_vm.h"

int main(void)
{
    arena_vm_run(arena_vm_open(), EVERY_KIND_OF_OBJECT);
    return fwrite((const void *)ARENA_ADDRESS, arena_used(), 1, stdout) == 1 ? 0 : 1;
}
