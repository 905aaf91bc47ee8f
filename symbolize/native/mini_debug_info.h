/* MiniDebugInfo: the symbols that stripping removed, kept in the binary as an xz-compressed ELF file. Fedora
 * and RHEL packages use it. */
#pragma once

#include "symbolize/native/elf_file.h"

/* Opens what the .gnu_debugdata of `binary` holds. Returns false if there is none, or it is damaged. */
bool mini_debug_info_open(struct elf_file *debug, const struct elf_file *binary);
