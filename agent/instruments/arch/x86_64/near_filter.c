#include "agent/instruments/near_filter.h"

#include <string.h>
#include <sys/mman.h>

#include "agent/instruments/allocation_sampler.h"

enum {
    FILTER_PAGE = 4096,
    PLACES_TRIED = 16
};

struct code {
    uint8_t *next;
};

static void put(struct code *code, const void *bytes, size_t size)
{
    memcpy(code->next, bytes, size);
    code->next += size;
}

#define PUT(code, ...) put(code, (const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]){__VA_ARGS__})

static void put_u32(struct code *code, uint64_t value)
{
    put(code, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static void put_target(struct code *code, uintptr_t target)
{
    put_u32(code, target - ((uintptr_t)code->next + sizeof(uint32_t)));
}

/* The arguments are rdi = context, rsi = block, rdx = old size and rcx = new size. Returns the entry. */
static uint8_t *assemble(uint8_t *page, lua_Alloc original, lua_Alloc wrapper)
{
    uint64_t until_next = (uintptr_t)&allocation_points.until_next - (uintptr_t)__builtin_thread_pointer();
    struct code code = {page};
    uintptr_t other_case = (uintptr_t)code.next;
    PUT(&code, 0x48, 0xb8); /* mov rax, wrapper */
    put(&code, &wrapper, sizeof wrapper);
    PUT(&code, 0xff, 0xe0); /* jmp rax */

    uintptr_t has_block = (uintptr_t)code.next;
    PUT(&code, 0x48, 0x85, 0xc9, 0x0f, 0x85); /* test rcx, rcx; jnz */
    put_target(&code, other_case);
    PUT(&code, 0x89, 0xf0, 0xc1, 0xe8, SAMPLED_BLOCK_GRAIN_BITS, 0x25); /* mov eax, esi; shr eax; and eax */
    put_u32(&code, SAMPLED_BLOCK_BUCKETS - 1);
    PUT(&code, 0x49, 0xb8); /* mov r8, sampled_blocks */
    put(&code, &(uintptr_t){(uintptr_t)sampled_blocks}, sizeof(uintptr_t));
    PUT(&code, 0x49, 0x83, 0x3c, 0xc0, 0x00, 0x0f, 0x84); /* cmp qword [r8 + rax * 8], 0; je */
    put_target(&code, (uintptr_t)original);
    PUT(&code, 0xe9); /* jmp */
    put_target(&code, other_case);

    uint8_t *entry = code.next = page + 64;
    PUT(&code, 0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x85, 0xf6, 0x0f, 0x85); /* endbr64; test rsi, rsi; jnz */
    put_target(&code, has_block);
    PUT(&code, 0x64, 0x48, 0x29, 0x0c, 0x25); /* sub fs:[until_next], rcx */
    put_u32(&code, until_next);
    PUT(&code, 0x0f, 0x89); /* jns */
    put_target(&code, (uintptr_t)original);
    PUT(&code, 0x64, 0x48, 0x01, 0x0c, 0x25); /* add fs:[until_next], rcx: the wrapper subtracts it again */
    put_u32(&code, until_next);
    PUT(&code, 0xe9); /* jmp */
    put_target(&code, other_case);
    return entry;
}

lua_Alloc near_filter_create(vm_address module_start, lua_Alloc original, lua_Alloc wrapper)
{
    vm_address place = module_start - module_start % FILTER_PAGE;
    if ((uintptr_t)original - place > INT32_MAX / 2)
        return wrapper;
    for (int i = 0; i < PLACES_TRIED; i++) {
        place -= FILTER_PAGE;
        void *page =
            mmap((void *)place, FILTER_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED)
            break;
        if (page == (void *)place) {
            uint8_t *entry = assemble(page, original, wrapper);
            if (mprotect(page, FILTER_PAGE, PROT_READ | PROT_EXEC) == 0)
                return (lua_Alloc)(uintptr_t)entry;
        }
        munmap(page, FILTER_PAGE);
    }
    return wrapper;
}
