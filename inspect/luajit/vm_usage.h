/* A VM's identity and JIT usage, read from its global state. Async-signal-safe. */
#pragma once

#include "contract/record_vm.h"
#include "inspect/memory/reader.h"

/* A number that stays the same while a VM lives, and differs in the next one. 0 if the build has none. */
uint32_t vm_instance(struct reader *reader, const struct vm_layout *layout, vm_address global);

/* Not to be trusted while the VM assembles a trace: it may be halfway through adding an area. */
struct jit_usage jit_usage_of(struct reader *reader, const struct vm_layout *layout, vm_address global);
