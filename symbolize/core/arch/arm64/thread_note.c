#include "symbolize/core/arch/thread_note.h"

#include <elf.h>

const uint16_t core_machine = EM_AARCH64;

/* The note has the registers in the order of their numbers. */
void registers_from_thread_note(const struct elf_prstatus *note, struct registers *out)
{
    *out = (struct registers){0};
    for (unsigned number = 0; number <= REGISTER_PC; number++)
        register_set(out, number, note->pr_reg[number]);
}
