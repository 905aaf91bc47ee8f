#include "inspect/unwind/corrections.h"

#include "inspect/arch/arm64/instruction.h"
#include "inspect/unwind/arch/arm64/way_out.h"

enum {
    FRAME_ALIGNMENT = 16,
    LARGEST_FRAME = 16 * 1024,
    LONGEST_PLT_STUB = 7
};

#define PUSH_IN_PLT UINT32_C(0xa9bf7bf0)      /* stp x16, x30, [sp, #-16]! */
#define PUSH_IN_LOADER UINT32_C(0xa9b327e8)   /* stp x8, x9, [sp, #-208]! */
#define DROP_TO_CATCHER UINT32_C(0x8b2463ff)  /* add sp, sp, x4 */
#define SIGRETURN_NUMBER UINT32_C(0xd2801168) /* mov x8, #139 */
#define SYSTEM_CALL UINT32_C(0xd4000001)
#define WIDEN_RESULT UINT32_C(0x93407c00) /* sxtw x0, w0 */

/* A caller's `pc` is the last byte of its call. */
static vm_address instruction_holding(vm_address pc)
{
    return pc & -(vm_address)INSTRUCTION_SIZE;
}

static uint32_t guess_word(struct reader *reader, vm_address address)
{
    uint32_t word;
    return reader_copy_guess(reader, address, &word, sizeof word) ? word : 0;
}

static bool is_page_of_x16(uint32_t word)
{
    return (word & 0x9f00001f) == 0x90000010;
}

/* Stubs of the PLT and a linker's veneers compute an address in x16 and x17, and jump there. */
static bool may_be_in_stub(uint32_t word)
{
    struct access access = access_of(word);
    struct sum sum = sum_of(word);
    return is_hint(word) || word == PUSH_IN_PLT || is_page_of_x16(word) ||
           (access.count && access.is_load && access.base == REGISTER_X16) ||
           (sum.is_sum && sum.to == REGISTER_X16 && sum.from == REGISTER_X16);
}

/* The function that a call to `target` ends up in. */
static vm_address past_plt(struct reader *reader, vm_address target)
{
    vm_address at = target + (is_hint(guess_word(reader, target)) ? INSTRUCTION_SIZE : 0), function;
    uint32_t first = guess_word(reader, at);
    struct access load = access_of(guess_word(reader, at + INSTRUCTION_SIZE));
    if (!is_page_of_x16(first) || !load.count || load.base != REGISTER_X16)
        return target;
    int64_t pages = (int64_t)signed_bit_field(first, 5, 19) * 4 + bit_field(first, 29, 2);
    vm_address entry = member(((at >> 12) + (vm_address)pages) << 12, load.offset);
    return reader_copy_guess(reader, entry, &function, sizeof function) ? function : 0;
}

/* The function that the instruction at `call` calls directly, or 0. */
static vm_address callee_of(struct reader *reader, vm_address call)
{
    struct branch branch = branch_of(call % INSTRUCTION_SIZE ? 0 : guess_word(reader, call));
    return branch.kind == BRANCH_CALL && !branch.is_indirect ? past_plt(reader, member(call, branch.distance))
                                                             : 0;
}

static vm_address callee_before(struct reader *reader, vm_address slot)
{
    vm_address return_address = without_signature(read_u64(reader, slot));
    return return_address > READER_PAGE_SIZE ? callee_of(reader, return_address - INSTRUCTION_SIZE) : 0;
}

/* The frame record lies where the return address of a call to this function does. */
static void recover_frame_pointer(struct reader *reader, vm_address function, struct registers *registers)
{
    vm_address sp = registers->value[REGISTER_SP];
    for (vm_address record = sp; record - sp < LARGEST_FRAME; record += FRAME_ALIGNMENT) {
        if (callee_before(reader, record + sizeof record) == function) {
            register_set(registers, REGISTER_FP, record);
            return;
        }
    }
}

/* Returns the end of a call from `caller` to `function` at which the caller's own return address lies
 * `distance` above its stack pointer, or 0. */
static vm_address find_call(const struct target *target, struct reader *reader, vm_address caller,
                            vm_address function, int64_t distance)
{
    enum {
        LONGEST_CALLER = 8 * 1024
    };
    for (vm_address call = caller; call - caller < LONGEST_CALLER; call += INSTRUCTION_SIZE) {
        struct unwind_rule rule;
        if (callee_of(reader, call) != function)
            continue;
        if (!unwind_rule_derive(target, reader, call, &rule) || call - rule.function_offset != caller)
            return 0;
        if (rule.cfa_base == REGISTER_SP && rule.saved[SAVED_PC].in_memory &&
            rule.cfa_offset + rule.saved[SAVED_PC].offset == distance)
            return call + INSTRUCTION_SIZE;
    }
    return 0;
}

/* A leaf's return address is nowhere on the stack, but its caller's is, near the bottom of the caller's
 * frame. The call before that address names the caller, whose code then has the call of the leaf. */
static void recover_link_register(const struct target *target, struct reader *reader, vm_address function,
                                  vm_address callers_sp, struct registers *registers)
{
    enum {
        SAVE_AREA_SIZE = 128
    };
    for (int32_t distance = 0; distance < SAVE_AREA_SIZE; distance += (int32_t)sizeof function) {
        vm_address caller = callee_before(reader, member(callers_sp, distance));
        vm_address return_address = caller ? find_call(target, reader, caller, function, distance) : 0;
        if (return_address) {
            register_set(registers, REGISTER_LR, return_address);
            return;
        }
    }
}

void recover_registers(const struct target *target, struct reader *reader, const struct unwind_rule *rule,
                       vm_address pc, struct registers *registers)
{
    vm_address function = pc - rule->function_offset;
    if (rule->cfa_in_memory)
        return;
    if (rule->cfa_base == REGISTER_FP && !register_known(registers, REGISTER_FP))
        recover_frame_pointer(reader, function, registers);
    if (rule->cfa_base == REGISTER_SP && !register_known(registers, REGISTER_LR))
        recover_link_register(target, reader, function,
                              member(registers->value[REGISTER_SP], rule->cfa_offset), registers);
}

/* The routine pushes 32 bytes with its first store, and sets the frame pointer soon after. Its last load
 * pops them. */
struct unwind_rule correct_ffi_call_rule(struct reader *reader, vm_address pc, bool at_call,
                                         const struct unwind_rule *rule)
{
    enum {
        PROLOGUE_SIZE = 4 * INSTRUCTION_SIZE
    };
    if (at_call)
        return *rule;
    int32_t pushed = 0;
    bool is_in_prologue = rule->function_offset <= PROLOGUE_SIZE;
    for (vm_address at = pc - rule->function_offset; at < pc && is_in_prologue; at += INSTRUCTION_SIZE) {
        uint32_t word = read_u32(reader, at);
        pushed -= access_of(word).count ? access_of(word).movement : 0;
        is_in_prologue = !(registers_written_by(word) & REGISTER_BIT(REGISTER_X19));
    }
    uint32_t word = read_u32(reader, pc);
    struct access pop = access_of(word);
    bool pops = pop.count && pop.base == REGISTER_SP && pop.movement > 0;
    if (!is_in_prologue && !pops && branch_of(word).kind != BRANCH_RETURN)
        return *rule;
    struct unwind_rule corrected = rule_with_nothing_saved(pops ? pop.movement : pushed);
    bool has_set_frame_pointer =
        is_in_prologue &&
        registers_written_by(read_u32(reader, pc - INSTRUCTION_SIZE)) & REGISTER_BIT(REGISTER_FP);
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++)
        if ((pops && access_moves(&pop, saved_column(i))) || (i == SAVED_FP && has_set_frame_pointer))
            corrected.saved[i] = rule->saved[i];
    corrected.function_offset = rule->function_offset;
    return corrected;
}

/* Here its FDE goes on until the two threads have parted. */
bool describe_clone(struct reader *reader, const struct registers *registers, struct unwind_rule *out)
{
    (void)reader;
    (void)registers;
    (void)out;
    return false;
}

/* The kernel's entry for this code is missing since Linux 5.8, and before that it left out the interrupted
 * function. */
bool is_signal_return(struct reader *reader, vm_address pc)
{
    vm_address at = instruction_holding(pc + 1);
    if (read_u32(reader, at) == SYSTEM_CALL)
        at -= INSTRUCTION_SIZE;
    return read_u32(reader, at) == SIGRETURN_NUMBER && read_u32(reader, at + INSTRUCTION_SIZE) == SYSTEM_CALL;
}

static void describe_stub(struct reader *reader, vm_address pc, struct unwind_rule *out)
{
    vm_address end = pc, start = pc;
    while (end - pc < LONGEST_PLT_STUB * INSTRUCTION_SIZE && may_be_in_stub(read_u32(reader, end)))
        end += INSTRUCTION_SIZE;
    struct branch jump = branch_of(read_u32(reader, end));
    if (jump.kind != BRANCH_JUMP || !jump.is_indirect ||
        (jump.target_register != REGISTER_X16 && jump.target_register != REGISTER_X17))
        return;
    /* The PLT's first stub pushes two words for the loader. */
    bool has_pushed = false;
    while (pc - start < LONGEST_PLT_STUB * INSTRUCTION_SIZE &&
           may_be_in_stub(read_u32(reader, start - INSTRUCTION_SIZE))) {
        start -= INSTRUCTION_SIZE;
        has_pushed |= read_u32(reader, start) == PUSH_IN_PLT;
    }
    *out = rule_with_nothing_saved(has_pushed ? FRAME_ALIGNMENT : 0);
}

/* glibc's entry for its lazy binding leaves out the two words that the PLT has pushed, so the return address
 * seems to lie above the frame. The entry's first row does not tell even that, and its last is stale. */
static void correct_lazy_binding(struct reader *reader, vm_address pc, struct unwind_rule *rule)
{
    struct saved_register *link = &rule->saved[SAVED_PC];
    bool is_above = link->in_memory && link->base == SAVED_BY_CFA && link->offset > 0;
    if (is_above && pc % INSTRUCTION_SIZE == 0 && branch_of(read_u32(reader, pc)).kind == BRANCH_JUMP) {
        *link = (struct saved_register){.base = REGISTER_LR};
        rule->plainly_saved = 0;
        rule->cfa_offset = 0;
    } else if (is_above) {
        rule->cfa_offset += FRAME_ALIGNMENT;
        link->offset -= FRAME_ALIGNMENT;
    } else if (!rule->function_offset && !rule->cfa_offset && is_hint(read_u32(reader, pc)) &&
               read_u32(reader, pc + INSTRUCTION_SIZE) == PUSH_IN_LOADER) {
        rule->cfa_offset = FRAME_ALIGNMENT;
    }
}

void correct_rule(struct reader *reader, vm_address pc, struct unwind_rule *rule)
{
    if (rule->kind == UNWIND_TO_CALLER)
        correct_lazy_binding(reader, pc, rule);
    if (rule->kind == UNWIND_NO_INFO && pc % INSTRUCTION_SIZE == 0)
        describe_stub(reader, pc, rule);
    if (rule->kind == UNWIND_NO_INFO)
        rule_by_way_out(reader, pc, rule);
    /* The rules have ended one instruction before the exception runtime has. */
    if (returns_through_register(rule) && read_u32(reader, pc) == DROP_TO_CATCHER)
        rule->throws = true;
}

bool passes_result_on(struct reader *reader, vm_address pc)
{
    /* The result is already where the first argument goes. */
    vm_address at = instruction_holding(pc), next = at + INSTRUCTION_SIZE;
    next += read_u32(reader, next) == WIDEN_RESULT ? INSTRUCTION_SIZE : 0;
    struct branch first = branch_of(read_u32(reader, at)), second = branch_of(read_u32(reader, next));
    return at != pc && first.kind == BRANCH_CALL && first.is_indirect && second.kind == BRANCH_CALL &&
           !second.is_indirect;
}
