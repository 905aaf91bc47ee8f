#include "symbolize/lua/directory_list.h"

#include <errno.h>
#include <unistd.h>

#include "symbolize/lua/source_read.h"

enum {
    MAX_DIRECTORIES = 256,
    MAX_ARGUMENTS = 8 /* that are looked at: the program's own come before its input files */
};

void directory_list_add(struct directory_list *list, char *path)
{
    bool is_new = path && *path == '/' && list->paths.count < MAX_DIRECTORIES;
    for (size_t i = 0; is_new && i < list->paths.count; i++)
        is_new = strcmp(list->paths.items[i], path) != 0;
    if (is_new)
        *ARRAY_PUSH(list->paths) = path;
    else
        free(path);
}

/* A folder is there, but is no regular file. */
static bool holds_files(const struct target_access *target, const char *path)
{
    struct opened_source source;
    if (!source_open(&source, target, path))
        return errno == EINVAL;
    bool is_archive = is_zip_archive(&source);
    source_close(&source);
    return is_archive;
}

/* Takes ownership of `path`. */
static void add_if_it_holds_files(struct directory_list *list, const struct target_access *target, char *path)
{
    if (holds_files(target, path)) {
        char *real_path = holds_files(NULL, path) ? realpath(path, NULL) : NULL;
        directory_list_add(list, real_path ? real_path : copy_text(path));
    }
    free(path);
}

static void add_arguments(struct directory_list *list, const struct target_access *target)
{
    FILE *file = target->methods->open_arguments(target);
    size_t working_count = list->paths.count, capacity = 0;
    char *word = NULL;
    for (int index = 0; file && index <= MAX_ARGUMENTS && getdelim(&word, &capacity, '\0', file) > 0;
         index++) {
        if (index && *word == '/')
            add_if_it_holds_files(list, target, copy_text(word));
        for (size_t i = 0; index && *word && !strchr("/-", *word) && i < working_count; i++)
            add_if_it_holds_files(list, target, format_text("%s/%s", list->paths.items[i], word));
    }
    free(word);
    if (file)
        fclose(file);
}

/* Neovim has modules built in as bytecode, and installs their source under its prefix. A fused LÖVE game has
 * its archive appended to it. */
static void add_executable(struct directory_list *list, const struct target_access *target)
{
    char *path = target->methods->executable(target);
    const char *end = path ? strstr(path, "/bin/nvim") : NULL;
    if (end)
        directory_list_add(list, format_text("%.*s/share/nvim/runtime/lua", (int)(end - path), path));
    if (path)
        add_if_it_holds_files(list, target, path);
}

void directory_list_update(struct directory_list *list, const struct target_access *target)
{
    directory_list_add(list, target->methods->directory(target));
    if (list->has_programs_own)
        return;
    list->has_programs_own = true;
    add_arguments(list, target);
    add_executable(list, target);
    directory_list_add(list, getcwd(NULL, 0));
}

void directory_list_deinit(struct directory_list *list)
{
    for (size_t i = 0; i < list->paths.count; i++)
        free(list->paths.items[i]);
    free(list->paths.items);
}
