#include "tests/oracle/processor.h"

#include <sys/mman.h>

#include "inspect/arch/arm64/instruction.h"
#include "tests/oracle/arch/arm64/vector_registers.h"

static uint32_t word_at(vm_address pc)
{
    return *(const uint32_t *)pc;
}

/* A call leaves the stack pointer alone, so it ends with a return at its own level. */
struct call_change call_change_since(vm_address last_pc, vm_address last_sp, const struct registers *now)
{
    enum branch_kind kind = branch_of(word_at(last_pc)).kind;
    struct access store = access_of(word_at(last_pc));
    struct call_change change = {.is_call = kind == BRANCH_CALL,
                                 .is_return = kind == BRANCH_RETURN,
                                 .return_address = last_pc + INSTRUCTION_SIZE,
                                 .level = now->value[REGISTER_SP],
                                 .lowest_level = now->value[REGISTER_SP] + (kind == BRANCH_RETURN)};
    if (access_moves(&store, REGISTER_LR) && !store.is_load && store.base == REGISTER_SP)
        change.slot = member(last_sp, store.offset + (store.registers[0] == REGISTER_LR ? 0 : store.size));
    return change;
}

/* br x8, or br x17 after a trace. */
bool is_dispatch(vm_address pc)
{
    return word_at(pc) == 0xd61f0100 || word_at(pc) == 0xd61f0220;
}

struct dispatch dispatch_in(const struct registers *registers)
{
    return (struct dispatch){registers->value[REGISTER_X21], registers->value[REGISTER_X16] & 0xff};
}

uint64_t first_argument(const struct registers *registers)
{
    return registers->value[REGISTER_X0];
}

/* fmul, fdiv, fadd or fsub; the fused ones; fsqrt. */
bool arithmetic_result(vm_address pc, const mcontext_t *context, uint64_t *number)
{
    uint32_t word = word_at(pc);
    double result = vector_register(context, bit_field(word, 0, 5));
    memcpy(number, &result, sizeof *number);
    return (word & 0xffe0cc00) == 0x1e600800 || (word & 0xffc00000) == 0x1f400000 ||
           (word & 0xfffffc00) == 0x1e61c000;
}

/* An object's address has 47 bits, and the kernel gives out 48. */
void *map_low_memory(size_t size)
{
    return mmap((void *)(UINT64_C(1) << 36), size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}
