/* The copies of LuaJIT in this process, and of other Luas. Only under life_lock. */
#pragma once

#include "contract/session.h"

/* Scans for newly loaded or unloaded modules. Returns whether builds_describe has work to do. */
bool builds_scan(void);

/* Works out the layout of each new Lua, or takes it from the session, enters it in own_view, and makes sure
 * that the session has them all. `session` may be NULL, and `layout_file` empty. */
void builds_describe(struct session *session, const char *layout_file);

/* Waits a bounded time for the recorder's analysis of each interpreter, if a recorder is there. */
void builds_await_maps(struct session *session);
