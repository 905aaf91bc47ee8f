#include "symbolize/lua/module_path.h"

#include <string.h>

#include "base/allocate.h"

/* The last place where `folders` is a whole part of the path. Returns what follows it, or NULL. */
static const char *after_folders(const char *path, const char *folders)
{
    const char *after = NULL;
    for (const char *at = path; (at = strstr(at, folders)); at++) {
        if (at == path || at[-1] == '/')
            after = at + strlen(folders);
    }
    return after;
}

/* The part of the path after the folder that is on `package.path`, or NULL if none looks like one. */
static const char *after_module_root(const char *path)
{
    static const char *const roots[] = {"lua/5.1/", "lualib/", "lua/", "share/tarantool/", "builtin/"};
    const char *best = NULL;
    for (size_t i = 0; i < COUNT_OF(roots) && !best; i++)
        best = after_folders(path, roots[i]);
    const char *version = best ? NULL : after_folders(path, "share/luajit-");
    return version && strchr(version, '/') ? strchr(version, '/') + 1 : best;
}

static const char *without_dots(const char *path)
{
    while (!strncmp(path, "./", 2) || !strncmp(path, "../", 3))
        path = strchr(path, '/') + 1;
    return path;
}

static struct name first_part(const char *path)
{
    struct name name = name_of(path);
    name.text[strcspn(name.text, "/")] = '\0';
    return name;
}

/* The start of the path's part that ends just before `at`, which follows a slash. */
static const char *part_before(const char *path, const char *at)
{
    at -= at > path;
    while (at > path && at[-1] != '/')
        at--;
    return at;
}

static void cut_ending(struct name *name, const char *ending)
{
    size_t length = strlen(name->text), size = strlen(ending);
    if (length > size && !strcmp(name->text + length - size, ending))
        name->text[length - size] = '\0';
}

struct name module_of_path(const char *path)
{
    const char *relative = after_module_root(path);
    if (!relative && *path == '/') {
        relative = strrchr(path, '/') + 1;
        relative = strcmp(relative, "init.lua") ? relative : part_before(path, relative);
    }
    struct name name = name_of(without_dots(relative ? relative : path));
    cut_ending(&name, ".lua");
    cut_ending(&name, "/init");
    for (char *slash = name.text; (slash = strchr(slash, '/'));)
        *slash = '.';
    return name;
}

/* Editors' plugin managers keep each plugin in a folder of its own.
 * Returns the path from there on, or NULL. */
static const char *plugin_folder(const char *path)
{
    const char *packs = after_folders(path, "pack/");
    const char *kind = packs ? strchr(packs, '/') : NULL;
    if (kind && (!strncmp(kind, "/start/", strlen("/start/")) || !strncmp(kind, "/opt/", strlen("/opt/"))))
        return strchr(kind + 1, '/') + 1;
    static const char *const managers[] = {"nvim/lazy/", "plugged/", "bundle/"};
    const char *folder = NULL;
    for (size_t i = 0; i < COUNT_OF(managers) && !folder; i++)
        folder = after_folders(path, managers[i]);
    return folder && strchr(folder, '/') ? folder : NULL;
}

/* The module below folders that only group packages, as `resty` and `kong/plugins` do. */
static struct name top_module(const char *relative)
{
    static const char *const groups[] = {"resty/", "ngx/", "kong/plugins/", "apisix/plugins/"};
    static const char *const holders[] = {"src/",    "lib/",  "libs/", "libraries/",
                                          "vendor/", "deps/", "mods/", "plugins/"};
    for (size_t i = 0; i < COUNT_OF(holders); i++)
        relative += strncmp(relative, holders[i], strlen(holders[i])) ? 0 : strlen(holders[i]);
    size_t kept = 0;
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        kept = strncmp(relative, groups[i], strlen(groups[i])) ? kept : strlen(groups[i]);
    struct name name = name_of(relative);
    name.text[kept + strcspn(name.text + kept, "/")] = '\0';
    return module_of_path(name.text);
}

struct name package_of_path(const char *path)
{
    const char *plugin = plugin_folder(path);
    if (plugin)
        return first_part(plugin);
    if (after_folders(path, "nvim/runtime/"))
        return name_of("vim");
    const char *relative = after_module_root(path);
    if (relative || *path != '/')
        return top_module(without_dots(relative ? relative : path));
    /* With no root to go by, the file's folder is the best guess. */
    size_t length = script_folder_length(path);
    const char *folder = part_before(path, length ? path + length : strrchr(path, '/') + 1);
    return *folder == '/' ? top_module(folder + 1) : first_part(folder);
}

size_t plugin_folder_length(const char *path)
{
    const char *modules = after_folders(path, "lua/");
    return modules ? (size_t)(modules - path) - strlen("lua/") : 0;
}

size_t script_folder_length(const char *path)
{
    static const char *const folders[] = {"after/plugin/", "after/ftplugin/", "plugin/", "ftplugin/"};
    for (size_t i = 0; i < COUNT_OF(folders) && !after_module_root(path); i++) {
        const char *script = after_folders(path, folders[i]);
        if (script)
            return (size_t)(script - path) - strlen(folders[i]);
    }
    return 0;
}

bool is_library_path(const char *path)
{
    static const char *const folders[] = {"share/lua/", "lualib/",       "share/tarantool/",
                                          "builtin/",   "nvim/runtime/", "lua_modules/",
                                          "vendor/",    "third_party/",  "deps/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (after_folders(path, folders[i]))
            return true;
    }
    return plugin_folder(path) || strstr(path, "share/luajit-") || !strncmp(path, "vim/", strlen("vim/"));
}
