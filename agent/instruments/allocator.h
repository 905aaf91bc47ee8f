/* --mode alloc: puts the sampler in front of a VM's allocator, and reports the VM's collections. */
#pragma once

#include "agent/instruments/attachment.h"

void allocator_install(struct attachment *attachment, lua_State *state);

/* Restores the VM's allocator, unless the host has since wrapped ours in one of its own. */
void allocator_remove(struct attachment *attachment);

void allocator_note_collection(struct attachment *attachment);

/* For a VM that is being closed. LuaJIT unmaps its arena only if it finds its own allocator in place. */
void allocator_close(struct attachment *attachment, lua_State *state);
