#include "agent/sampler/arch/context.h"

bool context_left_kernel(const mcontext_t *context, bool ticks_were_in_kernel)
{
    enum {
        RESUME_FLAG = 1 << 16, /* the processor sets it in the flags that it saves at a fault */
        SYSCALL_SIZE = 2
    };
    (void)ticks_were_in_kernel;
    /* The syscall instruction saves its return address in rcx. To restart a call, the kernel
     * moves rip back. */
    greg_t ahead = context->gregs[REG_RCX] - context->gregs[REG_RIP];
    return ahead == 0 || ahead == SYSCALL_SIZE || context->gregs[REG_EFL] & RESUME_FLAG;
}

__asm__(".pushsection .text\n"
        ".globl call_on_stack\n"
        ".hidden call_on_stack\n"
        ".type call_on_stack, @function\n"
        "call_on_stack:\n"
        "    .cfi_startproc\n"
        "    push %rbp\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register %rbp\n"
        "    mov %rdx, %rsp\n"
        "    call *%rsi\n"
        "    leave\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size call_on_stack, . - call_on_stack\n"
        ".popsection\n");

/* Unwinders recognise a signal frame by these exact bytes, which call rt_sigreturn. */
void return_from_signal(void) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        "    nop\n"
        ".globl return_from_signal\n"
        ".hidden return_from_signal\n"
        "return_from_signal:\n"
        "    movq $15, %rax\n"
        "    syscall\n"
        ".popsection\n");

void add_signal_restorer(struct kernel_action *action)
{
    enum {
        HAS_RESTORER = 0x04000000
    };
    if (!(action->flags & HAS_RESTORER))
        action->restorer = return_from_signal;
    action->flags |= HAS_RESTORER;
}
