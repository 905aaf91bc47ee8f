/* Folders where a user has put debug files or copies of binaries, laid out in any way. */
#pragma once

#include "base/allocate.h"
#include "symbolize/native/elf_file.h"

/* Zero it, and push the paths. They stay the caller's. */
struct debug_folders {
    ARRAY(const char *) paths;
    ARRAY(struct listed_file) files; /* all under them that have a build id, once a search has needed that */
    bool is_listed;
};

enum wanted_file {
    FILE_WITH_SYMBOLS, /* a debug file, or an unstripped binary */
    FILE_WITH_CODE     /* the binary, stripped or not */
};

/* Opens such a file that has the build id. */
bool debug_folders_open(struct debug_folders *folders, const struct module_identity *identity,
                        enum wanted_file wanted, struct elf_file *debug);
void debug_folders_deinit(struct debug_folders *folders);
