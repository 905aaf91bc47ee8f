/* What the path of a Lua file says about the module and the package that it is part of. */
#pragma once

#include <stdbool.h>

#include "symbolize/lua/name_text.h"

/* The name that `require` is likely to know the file by: `resty.redis` for ".../lualib/resty/redis.lua". */
struct name module_of_path(const char *path);

/* The plugin that the file belongs to, or else its top-level module:
 * `telescope.nvim`, `pl`, `resty.redis`. */
struct name package_of_path(const char *path);

/* An editor's plugin has modules in `lua`, and scripts in `plugin` or `ftplugin`. For a path of the one kind
 * and of the other, these give the length of the folder that holds both, with its slash; else 0. */
size_t plugin_folder_length(const char *path);
size_t script_folder_length(const char *path);

/* Whether the file lies where package managers and hosts install code, rather than in a user's project. */
bool is_library_path(const char *path);
