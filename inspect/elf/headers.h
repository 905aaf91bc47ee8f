/* The headers of an ELF file that is loaded in a target. Async-signal-safe. */
#pragma once

#include <elf.h>

#include "inspect/memory/reader.h"
#include "inspect/memory/target.h"

struct program_headers {
    vm_address address;
    size_t count;
};

/* Returns false unless the header of a 64-bit ELF file lies at `start`. */
bool elf_find_program_headers(struct reader *reader, vm_address start, struct program_headers *out);

/* Returns false past the last one, and for one that cannot be read. */
bool elf_program_header(struct reader *reader, struct program_headers headers, size_t index, Elf64_Phdr *out);

/* Fills in all but the path. Returns false unless an ELF file is mapped from `start` on. */
bool elf_loaded_module(struct reader *reader, vm_address start, struct loaded_module *out);
