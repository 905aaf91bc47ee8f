/* A target that is not this process: a live one, or a core file. Whoever knows where its modules are mapped
 * lists them; the rest is read from its memory, with no agent and without running any of its code. */
#pragma once

#include "base/allocate.h"
#include "inspect/memory/target.h"
#include "symbolize/target/build_catalog.h"

struct remote_module {
    struct loaded_module loaded;
    bool is_listed, is_examined;
    struct known_build *build; /* of the Lua in it, or NULL */
    vm_address interpreter_start;
};

struct remote_target {
    struct target target;
    ARRAY(struct remote_module) modules; /* by rising address */
};

/* `remote` must not move afterwards. */
void remote_target_init(struct remote_target *remote, struct reader *memory);
void remote_target_deinit(struct remote_target *remote);

/* Lists the module that is mapped from `start` on. Returns false if no ELF file is. */
bool remote_target_list_module(struct remote_target *remote, vm_address start, const char *path);

/* Ends a listing: drops the modules that it left out, and increments module_generation if
 * anything has changed. */
void remote_target_end_listing(struct remote_target *remote);

/* The position in `modules` of the one that holds `address`, or their count. */
size_t remote_target_module_at(const struct remote_target *remote, vm_address address);

/* Looks for Lua in the modules that are new, and fills in target.builds with those that can be walked. */
void remote_target_find_builds(struct remote_target *remote, struct build_catalog *catalog);

/* Completes the description of a stack's build from its VM, with what the binary does not tell. Returns the
 * build if its description has changed, and else NULL. Once nothing is missing, a call reads nothing. */
const struct known_build *remote_target_learn(struct remote_target *remote, const struct stack *stack);

/* The address of what the module exports under `name`, or 0. */
vm_address remote_module_symbol(const struct remote_target *remote, const struct remote_module *module,
                                const char *name);
