#include "agent/sampler/arch/x86_64/context.h"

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
