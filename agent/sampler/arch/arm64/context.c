#include "agent/sampler/arch/context.h"

#include <errno.h>

#include "agent/linking/arch/kernel_calls.h"
#include "base/arch/system_call.h"
#include "base/page.h"

/* Code may be execute-only, and a thread may have jumped to nowhere. The kernel reads the new mask before it
 * finds that `how` is invalid. */
static bool is_readable(uint64_t address)
{
    enum {
        INVALID_HOW = -1,
        MASK_SIZE = 8
    };
    long mask = (long)(address - address % MASK_SIZE);
    return kernel_call(SYS_rt_sigprocmask, INVALID_HOW, mask, 0, MASK_SIZE, 0, 0) == -EINVAL;
}

static bool is_system_call_at(uint64_t address)
{
    return address % SYSTEM_CALL_SIZE == 0 && is_readable(address) &&
           *(const uint32_t *)address == SYSTEM_CALL_INSTRUCTION;
}

/* No register tells how the kernel was entered. To restart a call, it moves the PC back. */
bool context_left_kernel(const mcontext_t *context, bool ticks_were_in_kernel)
{
    /* Another thread may unmap the page before this one. */
    bool starts_page = context->pc % SMALLEST_PAGE == 0;
    return ticks_were_in_kernel || (!starts_page && is_system_call_at(context->pc - SYSTEM_CALL_SIZE)) ||
           is_system_call_at(context->pc);
}

__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl call_on_stack\n"
        ".hidden call_on_stack\n"
        ".type call_on_stack, %function\n"
        "call_on_stack:\n"
        "    .cfi_startproc\n"
        "    hint #34\n" /* bti c */
        "    stp x29, x30, [sp, #-16]!\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset x29, -16\n"
        "    .cfi_offset x30, -8\n"
        "    mov x29, sp\n"
        "    .cfi_def_cfa_register x29\n"
        "    mov sp, x2\n"
        "    blr x1\n"
        "    mov sp, x29\n"
        "    ldp x29, x30, [sp], #16\n"
        "    .cfi_def_cfa sp, 0\n"
        "    .cfi_restore x29\n"
        "    .cfi_restore x30\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size call_on_stack, . - call_on_stack\n"
        ".popsection\n");

/* A handler without one returns through the vDSO. */
void add_signal_restorer(struct kernel_action *action)
{
    (void)action;
}
