/* What depends on the processor in a core file. */
#pragma once

#include <sys/procfs.h>

#include "inspect/arch/registers.h"

/* The e_machine of the cores that can be read. */
extern const uint16_t core_machine;

void registers_from_thread_note(const struct elf_prstatus *note, struct registers *out);
