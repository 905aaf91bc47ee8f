/* Finding the file behind a module of another process, which may have another root or working folder, and
 * may have deleted the file. */
#pragma once

#include "symbolize/native/elf_file.h"

struct module_location {
    char *path;   /* to show, and to find the file by later */
    char *root;   /* under which the process sees that path; empty if we see the same */
    char *source; /* by which the file could be opened, or NULL */
};

/* Both open `file` if one with `identity` is found. `address` is any of the module's, at run time. */
void module_location_in_process(struct module_location *location, struct elf_file *file, pid_t pid,
                                const char *loaded_as, uint64_t address,
                                const struct module_identity *identity);
void module_location_at_path(struct module_location *location, struct elf_file *file, const char *path,
                             const struct module_identity *identity);

/* Opens the file once more, if it still has `identity`. */
bool module_location_reopen(const struct module_location *location, struct elf_file *file,
                            const struct module_identity *identity);
/* The last part of the path, or the vDSO's name as a library. */
const char *module_location_name(const struct module_location *location);
void module_location_deinit(struct module_location *location);
