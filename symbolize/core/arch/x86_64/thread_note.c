#include "symbolize/core/arch/thread_note.h"

#include <elf.h>
#include <string.h>

const uint16_t core_machine = EM_X86_64;

void registers_from_thread_note(const struct elf_prstatus *note, struct registers *out)
{
    struct user_regs_struct saved;
    memcpy(&saved, note->pr_reg, sizeof saved);
    *out = (struct registers){{saved.rax, saved.rdx, saved.rcx, saved.rbx, saved.rsi, saved.rdi, saved.rbp,
                               saved.rsp, saved.r8, saved.r9, saved.r10, saved.r11, saved.r12, saved.r13,
                               saved.r14, saved.r15, saved.rip},
                              (1U << REGISTER_COUNT) - 1};
}
