#include "symbolize/native/debug_folders.h"

#include "symbolize/native/debug_file.h"

#include <dirent.h>

enum {
    MAX_DEPTH = 16
};

struct listed_file {
    char *path;
    struct module_identity identity; /* the build id alone */
};

static bool open_if_wanted(struct elf_file *file, const char *path, const struct module_identity *identity,
                           enum wanted_file wanted)
{
    GElf_Shdr header;
    if (!elf_file_open(file, NULL, path))
        return false;
    /* A debug file fails the check of what is loaded. */
    bool is_wanted =
        wanted == FILE_WITH_CODE
            ? identity->checked_size && elf_file_has_identity(file, identity)
            : elf_file_has_build_id(file, identity) && elf_file_section(file, ".symtab", &header);
    if (!is_wanted)
        elf_file_close(file);
    return is_wanted;
}

/* It follows symbolic links to files, but not to folders. */
static void list_files(struct debug_folders *folders, const char *path, unsigned depth)
{
    DIR *folder = depth < MAX_DEPTH ? opendir(path) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        struct listed_file listed = {.path = format_text("%s/%s", path, entry->d_name)};
        struct elf_file file;
        if (elf_file_open(&file, NULL, listed.path))
            elf_file_read_build_id(&file, &listed.identity);
        else if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
            list_files(folders, listed.path, depth + 1);
        elf_file_close(&file);
        if (listed.identity.build_id_size)
            *ARRAY_PUSH(folders->files) = listed;
        else
            free(listed.path);
    }
    if (folder)
        closedir(folder);
}

bool debug_folders_open(struct debug_folders *folders, const struct module_identity *identity,
                        enum wanted_file wanted, struct elf_file *debug)
{
    *debug = (struct elf_file){0};
    if (!identity->build_id_size)
        return false;
    for (size_t i = 0; i < folders->paths.count && !debug->elf; i++) {
        char *path = build_id_path(folders->paths.items[i], identity);
        open_if_wanted(debug, path, identity, wanted);
        free(path);
    }
    for (size_t i = 0; i < folders->paths.count && !debug->elf && !folders->is_listed; i++)
        list_files(folders, folders->paths.items[i], 0);
    folders->is_listed |= !debug->elf;
    for (size_t i = 0; i < folders->files.count && !debug->elf; i++)
        if (!memcmp(folders->files.items[i].identity.build_id, identity->build_id, identity->build_id_size))
            open_if_wanted(debug, folders->files.items[i].path, identity, wanted);
    return debug->elf != NULL;
}

void debug_folders_deinit(struct debug_folders *folders)
{
    for (size_t i = 0; i < folders->files.count; i++)
        free(folders->files.items[i].path);
    free(folders->files.items);
    free(folders->paths.items);
}
