/* Separate debug files, in the places where GDB looks for them. */
#pragma once

#include "symbolize/native/elf_file.h"

/* Opens the debug file of the module at `path`: by build id, else by the debug link of `binary`, which may
 * be closed. Every path is taken under `root`, which is empty for this process's own view. */
bool debug_file_open(struct elf_file *debug, const char *root, const char *path,
                     const struct elf_file *binary, const struct module_identity *identity);
