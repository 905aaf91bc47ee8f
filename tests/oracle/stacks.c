#include "tests/oracle/stacks.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MAX_NODES = 1 << 19,
    BUCKETS = MAX_NODES * 2,
    DESCRIBED_FRAMES = 6,
    HASHED_NAME_SIZE = 256
};

static struct {
    uint32_t count;
    stack_id buckets[BUCKETS];
    struct stack_node nodes[MAX_NODES];
} * table;

_Noreturn void give_up(const char *why)
{
    dprintf(STDERR_FILENO, "oracle: %s\n", why);
    _exit(2);
}

void *map_shared(size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        give_up("out of memory");
    return memory;
}

void stacks_init(void)
{
    table = map_shared(sizeof *table);
}

struct stack_frame lua_function_frame(const char *chunk_name, int32_t first_line, int32_t line)
{
    /* LuaJIT's own functions in bytecode have neither a chunk's name nor lines. */
    if (first_line < 0)
        return (struct stack_frame){.kind = FUNCTION_LUA, .first_line = -1};
    uint64_t function = XXH64(chunk_name, strnlen(chunk_name, HASHED_NAME_SIZE), (uint64_t)first_line);
    return (struct stack_frame){function, FUNCTION_LUA, first_line, line};
}

stack_id stack_push(stack_id caller, struct stack_frame frame)
{
    uint64_t key[] = {frame.function, (uint64_t)caller << 32 | (uint32_t)frame.line};
    for (uint64_t bucket = XXH64(key, sizeof key, 0);; bucket++) {
        stack_id *id = &table->buckets[bucket % BUCKETS];
        if (!*id) {
            if (++table->count == MAX_NODES)
                give_up("the scenario has too many stacks");
            *id = table->count;
            table->nodes[*id] = (struct stack_node){frame, caller, table->nodes[caller].depth + 1};
        }
        const struct stack_node *node = &table->nodes[*id];
        if (node->caller == caller && node->frame.function == frame.function &&
            node->frame.kind == frame.kind && node->frame.line == frame.line)
            return *id;
    }
}

const struct stack_node *stack_top(stack_id stack)
{
    return &table->nodes[stack];
}

stack_id stack_prefix(stack_id stack, uint32_t depth)
{
    while (stack_top(stack)->depth > depth)
        stack = stack_top(stack)->caller;
    return stack;
}

stack_id stack_rebase(stack_id stack, uint32_t depth, stack_id base)
{
    const struct stack_node *top = stack_top(stack);
    return top->depth <= depth ? base : stack_push(stack_rebase(top->caller, depth, base), top->frame);
}

void stack_describe(stack_id stack, const struct vm_description *vm, char *out, size_t size)
{
    uint32_t depth = stack_top(stack)->depth;
    uint32_t first = depth > DESCRIBED_FRAMES ? depth - DESCRIBED_FRAMES : 0;
    size_t used = (size_t)snprintf(out, size, "(%u)", depth);
    for (uint32_t i = first; i < depth && used < size; i++) {
        struct stack_frame frame = stack_top(stack_prefix(stack, i + 1))->frame;
        if (frame.kind == FUNCTION_LUA)
            used += (size_t)snprintf(out + used, size - used, " > %d@%d", frame.first_line, frame.line);
        else if (frame.kind == FUNCTION_BUILTIN)
            used += (size_t)snprintf(out + used, size - used, " > %s", vm->builtin_names[frame.function]);
        else
            used += (size_t)snprintf(out + used, size - used, " > C:%03x", (unsigned)frame.function & 0xfff);
    }
}
