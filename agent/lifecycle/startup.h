/* What the agent does automatically: when it is loaded, when a Lua is loaded, and at exit. */
#pragma once

/* Call it after modules were loaded or unloaded. Preserves errno. */
void startup_modules_changed(void);

/* Finds a Lua in a library that was linked without the usual start files, and so never called __gmon_start__.
 * It is found when the process starts its first thread or loads another library. */
void startup_look_for_lua(void);
