/* This process's private copy of what is known about each Lua in it. Async-signal-safe. */
#pragma once

#include "agent/state/process.h"

struct build_tables {
    uint64_t key;            /* as in session_build */
    _Atomic bool map_copied; /* or being copied */
    struct vm_description description;
    struct interpreter_map map;
};

/* `index` is as in own_view.builds. A Lua other than LuaJIT has tables too, but is not in the view. */
struct build_tables *build_tables_at(size_t index);
void build_tables_set(size_t index, struct build_tables *tables);

/* Copies the interpreter maps that the recorder has finished. */
void agent_collect_maps(struct session *session);
