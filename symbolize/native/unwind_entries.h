/* Where functions start and end, by their unwind entries. Stripping leaves these in. */
#pragma once

#include "base/allocate.h"
#include "symbolize/native/elf_file.h"

struct unwind_entry {
    uint64_t start, size;
};

/* Empty when zeroed. */
struct unwind_entries {
    ARRAY(struct unwind_entry) sorted;
};

void unwind_entries_read(struct unwind_entries *entries, const struct elf_file *file);
void unwind_entries_deinit(struct unwind_entries *entries);
/* NULL if no entry covers `address`. */
const struct unwind_entry *unwind_entries_find(const struct unwind_entries *entries, uint64_t address);
