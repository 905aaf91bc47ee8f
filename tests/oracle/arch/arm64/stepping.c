/* A program cannot set arm64's single-step bit on itself. So each instruction runs alone, in a copy that a
 * breakpoint follows. The few that depend on their own address are carried out here. That needs no tracer,
 * and works in an emulator with no kernel. */
#include <errno.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "inspect/arch/arm64/instruction.h"
#include "inspect/arch/signature.h"
#include "tests/oracle/arch/arm64/vector_registers.h"
#include "tests/oracle/processor.h"
#include "tests/oracle/stepper.h"

#define AFTER_COPY UINT32_C(0xd4200000) /* brk #0 */
#define TOGGLE UINT32_C(0xd4200020)     /* brk #1 */

enum {
    MAX_COPIES = 1 << 16,
    BUCKETS = 2 * MAX_COPIES
};

struct copy {
    uint32_t word, breakpoint;
};

static struct {
    void (*take)(const mcontext_t *context);
    bool (*is_generated)(vm_address pc);
    struct copy *copies, *buckets[BUCKETS];
    size_t copy_count;
    vm_address next_pc;
    /* A copy that loads into a vector register takes its address from x0. */
    bool has_borrowed;
    uint64_t borrowed;
    double unfused;
} state;

static vm_address copy_of(uint32_t word)
{
    size_t bucket = hash_for_bucket(word);
    while (state.buckets[bucket % BUCKETS] && state.buckets[bucket % BUCKETS]->word != word)
        bucket++;
    struct copy **copy = &state.buckets[bucket % BUCKETS];
    if (!*copy) {
        if (state.copy_count == MAX_COPIES)
            give_up("the scenario runs too many different instructions");
        *copy = &state.copies[state.copy_count++];
        **copy = (struct copy){word, AFTER_COPY};
        __builtin___clear_cache((char *)*copy, (char *)(*copy + 1));
    }
    return (vm_address)*copy;
}

static uint64_t value_of(const mcontext_t *context, uint32_t number)
{
    return number <= REGISTER_LR ? context->regs[number] : 0;
}

static void set_value(mcontext_t *context, uint32_t number, uint64_t value)
{
    if (number <= REGISTER_LR)
        context->regs[number] = value;
}

static bool condition_holds(uint64_t flags, uint32_t condition)
{
    bool negative = flags >> 31 & 1, zero = flags >> 30 & 1, carry = flags >> 29 & 1,
         overflow = flags >> 28 & 1;
    const bool even[] = {
        zero, carry, negative, overflow, carry && !zero, negative == overflow, negative == overflow && !zero};
    return condition / 2 == sizeof even || even[condition / 2] != condition % 2;
}

static bool is_taken(const mcontext_t *context, uint32_t word)
{
    if ((word & 0xff000000) == 0x54000000)
        return condition_holds(context->pstate, bit_field(word, 0, 4));
    uint64_t mask = word >> 31 ? UINT64_MAX : UINT32_MAX;
    if (bit_field(word, 25, 1))
        mask = UINT64_C(1) << (32 * (word >> 31) + bit_field(word, 19, 5));
    return ((value_of(context, bit_field(word, 0, 5)) & mask) != 0) == bit_field(word, 24, 1);
}

static void take_branch(mcontext_t *context, uint32_t word, struct branch branch)
{
    vm_address target = branch.is_indirect ? without_signature(context->regs[branch.target_register])
                                           : member(context->pc, branch.distance);
    if (branch.kind == BRANCH_CALL)
        context->regs[REGISTER_LR] = state.next_pc;
    context->pc = branch.kind != BRANCH_IF || is_taken(context, word) ? target : state.next_pc;
}

/* ADR and ADRP. */
static uint64_t relative_address(vm_address pc, uint32_t word)
{
    uint64_t distance = (uint64_t)((int64_t)signed_bit_field(word, 5, 19) * 4) + bit_field(word, 29, 2);
    return word >> 31 ? ((pc >> 12) + distance) << 12 : pc + distance;
}

/* The kernel may restore the vector registers from elsewhere than the part of the context that we know. */
static uint32_t load_vector(mcontext_t *context, uint32_t width, uint32_t number, vm_address address)
{
    static const uint32_t loads_from_x0[] = {0xbd400000, 0xfd400000, 0x3dc00000, 0xd503201f};
    state.has_borrowed = true;
    state.borrowed = context->regs[REGISTER_X0];
    context->regs[REGISTER_X0] = address;
    return loads_from_x0[width] | number;
}

/* Older builds fuse a product with a sum, and round once. Marks need the interpreter's results. */
static uint32_t unfuse(mcontext_t *context, uint32_t word)
{
    volatile double product =
        vector_register(context, bit_field(word, 5, 5)) * vector_register(context, bit_field(word, 16, 5));
    double addend = vector_register(context, bit_field(word, 10, 5));
    bool negates_addend = bit_field(word, 21, 1), negates_product = negates_addend != bit_field(word, 15, 1);
    state.unfused = (negates_addend ? -addend : addend) + (negates_product ? -product : product);
    return load_vector(context, 1, bit_field(word, 0, 5), (vm_address)&state.unfused);
}

/* Returns the instruction to run in place of `word`, or 0 if it has been carried out. */
static uint32_t relocate(mcontext_t *context, uint32_t word)
{
    uint32_t target = bit_field(word, 0, 5), width = bit_field(word, 30, 2);
    vm_address literal = member(context->pc, INSTRUCTION_SIZE * signed_bit_field(word, 5, 19));
    if ((word & 0xffc00000) == 0x1f400000 && state.is_generated(context->pc))
        return unfuse(context, word);
    if ((word & 0x3f000000) == 0x1c000000)
        return load_vector(context, width, target, literal);
    if ((word & 0x1f000000) == 0x10000000) {
        set_value(context, target, relative_address(context->pc, word));
    } else if ((word & 0xbf000000) == 0x18000000) {
        set_value(context, target, width ? *(const uint64_t *)literal : *(const uint32_t *)literal);
    } else if ((word & 0x3fe00000) == 0x08000000) {
        /* An exclusive store would always fail after a signal. No other thread runs. */
        uint64_t value = value_of(context, target);
        memcpy((void *)context->regs[bit_field(word, 5, 5)], &value, (size_t)1 << width);
        set_value(context, bit_field(word, 16, 5), 0);
    } else {
        return word;
    }
    return 0;
}

/* Goes on until an instruction has to run, or stepping ends. */
static void advance(mcontext_t *context)
{
    for (uint32_t word = 0; !word;) {
        state.take(context);
        word = *(const uint32_t *)context->pc;
        state.next_pc = context->pc + INSTRUCTION_SIZE;
        if (word == TOGGLE) {
            context->pc = state.next_pc;
        } else if (branch_of(word).kind != BRANCH_NONE) {
            take_branch(context, word, branch_of(word));
            word = 0;
        } else {
            word = relocate(context, word);
            context->pc = word ? copy_of(word) : state.next_pc;
        }
    }
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    int saved_errno = errno;
    if (state.has_borrowed)
        machine->regs[REGISTER_X0] = state.borrowed;
    state.has_borrowed = false;
    machine->pc = *(const uint32_t *)machine->pc == TOGGLE ? machine->pc + INSTRUCTION_SIZE : state.next_pc;
    advance(machine);
    errno = saved_errno;
}

void stepping_init(void (*take)(const mcontext_t *context), bool (*is_generated)(vm_address pc))
{
    state.take = take;
    state.is_generated = is_generated;
    state.copies = mmap(NULL, MAX_COPIES * sizeof *state.copies, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (state.copies == MAP_FAILED)
        give_up("there is no executable memory for the copies of instructions");
    stepper_catch_traps(on_trap);
}
