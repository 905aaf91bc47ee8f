/* Finds the VMs of a target by searching its memory, so that idle ones, which no stack leads to,
 * are found. */
#pragma once

#include "base/allocate.h"
#include "inspect/memory/reader.h"
#include "inspect/memory/target.h"

struct address_range {
    vm_address start, end;
};

struct found_vm {
    const struct vm_build *build;
    vm_address global; /* its global_State */
    vm_address main_thread;
};

typedef ARRAY(struct found_vm) found_vm_list;

/* Whether `global` is the global_State of a VM of this build that has not been closed. */
bool vm_is_open(struct reader *reader, const struct vm_build *build, vm_address global);

/* Appends the VMs of `build` that lie in `range` and are not in `vms` yet. Call it for each private, writable
 * range. It reads all of the range, in large pieces if the reader has copy_guess, and calls reader_forget. */
void vm_search(struct reader *reader, const struct vm_build *build, struct address_range range,
               found_vm_list *vms);

/* The same for each of the target's builds. */
void vm_search_builds(struct reader *reader, const struct target *target, struct address_range range,
                      found_vm_list *vms);

/* Appends one VM, unless it is there already or is not open. */
void vm_list_add(found_vm_list *vms, struct reader *reader, const struct vm_build *build, vm_address global);
