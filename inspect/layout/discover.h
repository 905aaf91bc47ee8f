/* Finds LuaJIT in a loaded module, and works out where that build keeps what ljprof reads.
 * Needs libc only. Nothing here allocates, takes a lock, or keeps a descriptor or any other state, so all of
 * it may run in a constructor, inside dlopen, and beside other threads. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

#include "contract/vm_description.h"
#include "inspect/elf/image.h"

enum lua_kind {
    LUA_KIND_NONE,
    LUA_KIND_LUAJIT, /* holds LuaJIT's interpreter; describe_vm says whether it can be read */
    LUA_KIND_OTHER,  /* defines the Lua API without that interpreter: PUC Lua */
};

/* Valid for as long as the module stays loaded. */
struct lua_module {
    enum lua_kind kind;
    struct elf_image image;
    vm_address interpreter_start; /* lj_vm_asm_begin; 0 unless the kind is LUA_KIND_LUAJIT */
    uint32_t interpreter_size;
    uint32_t c_frame_size;
    uint64_t fingerprint; /* the same wherever and whenever this build is loaded */
};

/* Says whether a module holds some Lua. It reads the module's unwind index and its symbol hash table. */
bool find_lua_in_image(const struct elf_image *image, struct lua_module *out);

/* The same for a module of this process, as dl_iterate_phdr reports it. It takes microseconds. */
bool find_lua_module(const struct dl_phdr_info *info, struct lua_module *out);

struct describe_options {
    const char *layout_file; /* NULL, or a file whose values replace those that were worked out */
    bool without_child;      /* make no scratch VM, as a module of another process cannot be run */
    bool will_learn;         /* from a live VM (learn.h), so do not report what that will supply */
};

/* Fills all of `out`, in a few milliseconds. The module must be relocated; its constructors need not have
 * run. If the module exports the Lua API, a scratch VM is run in a child that the host cannot notice. Returns
 * whether Lua stacks can be walked. If not, or if a feature is missing, `out->problem` says why. */
bool describe_vm(const struct lua_module *module, const struct describe_options *options,
                 struct vm_description *out);
