/* Rebuilds, from a target's memory, as much of a module's file as names its exported functions. */
#pragma once

#include "symbolize/native/elf_file.h"

/* `start` is the module's lowest address at run time. The file has no sections. */
bool memory_image_open(struct elf_file *file, struct reader *reader, vm_address start, vm_address bias);
