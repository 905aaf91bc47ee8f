/* Separate debug files, in the places where GDB looks for them.
 *
 * libdwfl knows these places too, but it opens whatever it finds there, knows no root but ours, and maps what
 * it opens. */
#pragma once

#include "symbolize/native/location.h"

/* Opens a module's debug file: by build id, else by the debug link of `binary`, which may be closed.
 * `target` is as for target_open_file(). */
bool debug_file_open(struct elf_file *debug, const struct target_access *target,
                     const struct module_location *location, const struct elf_file *binary,
                     const struct module_identity *identity);

/* FOLDER/.build-id/ab/cdef.debug. The caller frees it. */
char *build_id_path(const char *folder, const struct module_identity *identity);
