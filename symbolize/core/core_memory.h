/* The memory of the process in a core: what was dumped, and the programs' files for the code that was not.
 * A file is read only if it is the one that was loaded. */
#pragma once

#include "inspect/memory/reader.h"
#include "symbolize/core/core_file.h"

enum core_module_state {
    CORE_MODULE_MATCHES,
    CORE_MODULE_UNCHECKED, /* the core lacks its first page, so the file is taken on trust */
    CORE_MODULE_MISSING,
    CORE_MODULE_DIFFERS
};

/* An executable or a library. */
struct core_module {
    const char *mapped_as; /* as in struct core_mapping */
    char *path;            /* as the process knew it */
    char *source;          /* where it was looked for */
    vm_address start;
    enum core_module_state state;
    bool is_executable;
    int descriptor; /* -1 unless the file is used */
};

struct core_search {
    const char *executable; /* NULL, or the file to use for the program */
    const char *root;       /* NULL, or the folder to use as the process's "/" */
};

struct core_memory {
    const struct core_file *core;
    ARRAY(struct core_module) modules; /* by rising address */
    struct file_page *file_pages;
};

void core_memory_init(struct core_memory *memory, const struct core_file *core, struct core_search search);
void core_memory_deinit(struct core_memory *memory);

/* Its pages stay valid for as long as `memory` does. */
void core_reader_init(struct reader *reader, struct core_memory *memory);
