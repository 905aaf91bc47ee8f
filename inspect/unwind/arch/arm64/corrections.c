#include "inspect/unwind/corrections.h"

#include "base/arch/system_call.h"
#include "inspect/arch/arm64/instruction.h"
#include "inspect/unwind/arch/arm64/way_out.h"

enum {
    FRAME_ALIGNMENT = 16,
    LONGEST_PLT_STUB = 7
};

#define PUSH_IN_PLT UINT32_C(0xa9bf7bf0)      /* stp x16, x30, [sp, #-16]! */
#define PUSH_IN_LOADER UINT32_C(0xa9b327e8)   /* stp x8, x9, [sp, #-208]! */
#define DROP_TO_CATCHER UINT32_C(0x8b2463ff)  /* add sp, sp, x4 */
#define SIGRETURN_NUMBER UINT32_C(0xd2801168) /* mov x8, #139 */
#define WIDEN_RESULT UINT32_C(0x93407c00)     /* sxtw x0, w0 */

/* A caller's `pc` is the last byte of its call. */
static vm_address instruction_holding(vm_address pc)
{
    return pc & -(vm_address)INSTRUCTION_SIZE;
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

/* On arm64, clone's FDE also covers the code that both threads run. */
bool describe_clone(struct reader *reader, const struct registers *registers, struct unwind_rule *out)
{
    (void)reader;
    (void)registers;
    (void)out;
    return false;
}

/* Since Linux 5.8 the vDSO has no FDE for this code. Before that, its FDE skipped the interrupted function.
 */
bool is_signal_return(struct reader *reader, vm_address pc)
{
    vm_address at = instruction_holding(pc + 1);
    if (read_u32(reader, at) == SYSTEM_CALL_INSTRUCTION)
        at -= INSTRUCTION_SIZE;
    return read_u32(reader, at) == SIGRETURN_NUMBER &&
           read_u32(reader, at + INSTRUCTION_SIZE) == SYSTEM_CALL_INSTRUCTION;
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

/* The FDE of glibc's lazy binding ignores the two words that the PLT has pushed, so the return address seems
 * to lie above the frame. It also keeps that rule at the final jump, when all has been popped, and its first
 * row shows no frame at all. */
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
    /* At the last instruction before its return, the exception runtime's FDE no longer shows that it throws.
     */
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
