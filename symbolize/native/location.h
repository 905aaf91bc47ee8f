/* Finding the file behind a module of another process, which may have another root or working folder, and
 * may have deleted or replaced the file. */
#pragma once

#include "symbolize/native/elf_file.h"

enum module_origin {
    MODULE_MISSING,
    MODULE_FROM_FILE,
    MODULE_FROM_MEMORY /* only what is loaded: its exported names and its unwind entries */
};

struct module_location {
    char *path;      /* to show, and to find the file by later */
    char *real_path; /* with no symbolic link in it, or NULL */
    enum module_origin origin;
    uint64_t version; /* tells apart the files that have had this path and identity */
};

/* A module of a target, as a RECORD_MODULE defines it. Nothing in the record is trusted. */
struct module_sighting {
    struct target_access target;
    const struct record_module *record;
    size_t size;   /* at least sizeof *record */
    uint64_t time; /* when it was loaded there, as CLOCK_MONOTONIC; 0 if that is now */
};

/* Both open `file` if one with `identity` is found.
 * The first may leave that to module_location_read_memory. */
void module_location_in_target(struct module_location *location, struct elf_file *file,
                               const struct module_sighting *sighting,
                               const struct module_identity *identity);
void module_location_at_path(struct module_location *location, struct elf_file *file, const char *path,
                             const struct module_identity *identity);

/* For MODULE_FROM_MEMORY, which becomes MODULE_MISSING if that fails. */
void module_location_read_memory(struct module_location *location, struct elf_file *file,
                                 const struct module_sighting *sighting,
                                 const struct module_identity *identity);

/* The last part of the path, or the vDSO's name as a library. */
const char *module_name_of(const char *path);
void module_location_deinit(struct module_location *location);
