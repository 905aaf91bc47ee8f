/* What the agent does unasked: when it is loaded, when a Lua turns up, and when the process ends. */
#pragma once

/* Call it after modules were loaded or unloaded. It keeps errno. */
void startup_modules_changed(void);

/* For a Lua in a library that was linked without the usual start files, and so came unannounced. It is
 * found when the process starts its first thread, or loads another library. */
void startup_look_for_lua(void);
