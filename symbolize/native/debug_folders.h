/* Folders where a user has put debug files or unstripped binaries, laid out in any way. */
#pragma once

#include "base/allocate.h"
#include "symbolize/native/elf_file.h"

/* Zero it, and push the paths. They stay the caller's. */
struct debug_folders {
    ARRAY(const char *) paths;
    ARRAY(struct listed_file) files; /* all under them that have a build id, once a search has needed that */
    bool is_listed;
};

/* Opens a file that has the build id and a symbol table. */
bool debug_folders_open(struct debug_folders *folders, const struct module_identity *identity,
                        struct elf_file *debug);
void debug_folders_deinit(struct debug_folders *folders);
