#include "tests/oracle/fence.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/oracle/processor.h"
#include "tests/oracle/stacks.h"

enum {
    HEAP_SIZE = 768 << 20
};

static uint8_t *heap;
static size_t used;
static lua_Alloc first_allocator;

static bool fence_holds(uint64_t address)
{
    return heap && address - (uintptr_t)heap < HEAP_SIZE;
}

static void *new_block(size_t size)
{
    uint8_t *block = heap + used;
    size_t page_size = (size_t)getpagesize();
    used += (size + page_size - 1) / page_size * page_size;
    if (used > HEAP_SIZE)
        give_up("the scenario allocates too many blocks for the fence");
    return block;
}

static void *allocate_fenced(void *context, void *block, size_t old_size, size_t new_size)
{
    void *moved = new_size ? new_block(new_size) : NULL;
    if (block && moved)
        memcpy(moved, block, old_size < new_size ? old_size : new_size);
    if (!fence_holds((uintptr_t)block))
        first_allocator(context, block, old_size, 0);
    else if (mprotect(block, old_size, PROT_NONE) != 0)
        give_up("the fence has too many mappings");
    return moved;
}

void fence_install(lua_State *thread)
{
    heap = map_low_memory(HEAP_SIZE);
    if (heap == MAP_FAILED)
        give_up("there is no room for the fence");
    void *context = NULL;
    first_allocator = lua_getallocf(thread, &context);
    lua_setallocf(thread, allocate_fenced, context);
}
