#include "symbolize/lua/directory_list.h"

#include <sys/stat.h>
#include <unistd.h>

#include "symbolize/lua/source_read.h"
#include "symbolize/process/procfs.h"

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

/* Takes `path` over. */
static void add_if_it_holds_files(struct directory_list *list, char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && (S_ISDIR(status.st_mode) || is_zip_archive(path)))
        directory_list_add(list, realpath(path, NULL));
    free(path);
}

static void add_arguments(struct directory_list *list, pid_t pid)
{
    FILE *file = process_file_open(pid, "cmdline");
    size_t working_count = list->paths.count, capacity = 0;
    char *word = NULL;
    for (int index = 0; file && index <= MAX_ARGUMENTS && getdelim(&word, &capacity, '\0', file) > 0;
         index++) {
        if (index && *word == '/')
            add_if_it_holds_files(list, copy_text(word));
        for (size_t i = 0; index && *word && !strchr("/-", *word) && i < working_count; i++)
            add_if_it_holds_files(list, format_text("%s/%s", list->paths.items[i], word));
    }
    free(word);
    if (file)
        fclose(file);
}

/* Neovim has modules built in as bytecode, and installs their source under its prefix. A fused LÖVE game has
 * its archive appended to it. */
static void add_executable(struct directory_list *list, pid_t pid)
{
    char *path = process_link(pid, "exe");
    const char *end = path ? strstr(path, "/bin/nvim") : NULL;
    if (end)
        directory_list_add(list, format_text("%.*s/share/nvim/runtime/lua", (int)(end - path), path));
    if (path)
        add_if_it_holds_files(list, path);
}

void directory_list_update(struct directory_list *list, pid_t pid)
{
    directory_list_add(list, process_link(pid, "cwd"));
    if (list->has_programs_own)
        return;
    list->has_programs_own = true;
    add_arguments(list, pid);
    add_executable(list, pid);
    directory_list_add(list, getcwd(NULL, 0));
}

void directory_list_deinit(struct directory_list *list)
{
    for (size_t i = 0; i < list->paths.count; i++)
        free(list->paths.items[i]);
    free(list->paths.items);
}
