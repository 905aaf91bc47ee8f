/* Names for addresses in an executable or a shared library. Addresses are those of the ELF file.
 *
 * Only a file that has the identity of the loaded module is read. When there is none, or it is damaged,
 * every function is nameless: a name is right or absent. */
#pragma once

#include "symbolize/native/debug_folders.h"
#include "symbolize/native/location.h"

struct native_module;

struct native_function {
    uint64_t start;   /* the address itself when nothing is known */
    uint64_t size;    /* 0 when nothing is known */
    const char *name; /* owned by the module; any bytes but NUL */
    bool nameless;    /* no symbol covers it: the name is like "luajit+0x1a2b0" */
};

/* Opens a module of a target, which may have ended. Never fails. If it is the same file as `known`, which may
 * be NULL, it returns that. */
struct native_module *native_module_open(const struct module_sighting *sighting, struct native_module *known);

/* Opens a module that a capture names. `folders` may be NULL, and must outlive it. Never fails. */
struct native_module *native_module_open_path(const char *path, const struct module_identity *identity,
                                              struct debug_folders *folders);

void native_module_close(struct native_module *module);

/* Absolute where that could be found out, "[vdso]" for the vDSO, "[executable]" when not known. */
const char *native_module_path(const struct native_module *module);
const char *native_module_name(const struct native_module *module); /* "libc.so.6" */
const struct module_identity *native_module_identity(const struct native_module *module);
enum module_origin native_module_origin(const struct native_module *module);
/* Whether it has the names of functions that it does not export. It reads the symbols. */
bool native_module_has_symbol_table(struct native_module *module);

/* The function that holds `address`: by symbol (demangled, "puts@plt" for a PLT entry), else by unwind
 * entry. The first call reads the symbols. Later ones are binary searches. */
struct native_function native_module_function(struct native_module *module, uint64_t address);

/* The rest are for a module that was opened by its path. */

/* ELF's number for the processor that its code is for. */
uint32_t native_module_machine(const struct native_module *module);

/* The `size` bytes of the file that are loaded at `address`, or NULL. Valid until the module is closed. */
const uint8_t *native_module_bytes(struct native_module *module, uint64_t address, size_t size);

/* Opens the module's file or its separate debug file, whichever holds DWARF. */
bool native_module_open_dwarf(struct native_module *module, struct elf_file *file);
