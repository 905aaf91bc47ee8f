/* Single-steps with the trap flag. */
#include "tests/oracle/processor.h"

#include <errno.h>
#include <sys/mman.h>

#include "tests/oracle/stepper.h"

enum {
    TRAP_FLAG = 0x100,
    LONGEST_CALL = 8,
    OPCODE_RETURN = 0xc3
};

static void (*take_step)(const mcontext_t *context);

/* A breakpoint turns stepping on or off. */
static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number;
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    int saved_errno = errno;
    if (info->si_code == SI_KERNEL)
        machine->gregs[REG_EFL] ^= TRAP_FLAG;
    if (machine->gregs[REG_EFL] & TRAP_FLAG)
        take_step(machine);
    errno = saved_errno;
}

void stepping_init(void (*take)(const mcontext_t *context), bool (*is_generated)(vm_address pc))
{
    (void)is_generated;
    take_step = take;
    stepper_catch_traps(on_trap);
}

struct call_change call_change_since(vm_address last_pc, vm_address last_sp, const struct registers *now)
{
    vm_address sp = now->value[REGISTER_SP], top = *(const vm_address *)sp;
    bool is_call = sp + sizeof top == last_sp && top > last_pc && top <= last_pc + LONGEST_CALL &&
                   top != now->value[REGISTER_PC];
    return (struct call_change){.is_call = is_call,
                                .is_return = *(const uint8_t *)last_pc == OPCODE_RETURN,
                                .return_address = top,
                                .level = sp,
                                .lowest_level = sp,
                                .slot = is_call ? sp : 0};
}

/* jmp [r14 + rbp * 8], with or without a displacement. */
bool is_dispatch(vm_address pc)
{
    const uint8_t *code = (const uint8_t *)pc;
    return code[0] == 0x41 && code[1] == 0xff && (code[2] == 0x24 || code[2] == 0xa4) && code[3] == 0xee;
}

struct dispatch dispatch_in(const struct registers *registers)
{
    return (struct dispatch){registers->value[REGISTER_RBX], registers->value[REGISTER_RBP]};
}

uint64_t first_argument(const struct registers *registers)
{
    return registers->value[REGISTER_RDI];
}

/* addsd, mulsd, subsd, divsd or sqrtsd. */
bool arithmetic_result(vm_address pc, const mcontext_t *context, uint64_t *number)
{
    const uint8_t *code = (const uint8_t *)pc;
    if (*code++ != 0xf2)
        return false;
    int high = (*code & 0xf0) == 0x40 ? (*code++ & 4) << 1 : 0;
    if (code[0] != 0x0f || !code[1] || !strchr("\x51\x58\x59\x5c\x5e", code[1]))
        return false;
    memcpy(number, &context->fpregs->_xmm[high | (code[2] >> 3 & 7)], sizeof *number);
    return true;
}

/* Without GC64, an object's address has 31 bits. */
void *map_low_memory(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_32BIT,
                -1, 0);
}
