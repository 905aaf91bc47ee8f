/* Rebuilds enough of a module's ELF file from a target's memory to name its exported functions. */
#pragma once

#include "symbolize/native/elf_file.h"

/* `start` is the module's lowest address at run time. The file has no sections. */
bool memory_image_open(struct elf_file *file, struct reader *reader, vm_address start, vm_address bias);
