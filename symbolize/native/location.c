#include "symbolize/native/location.h"

#include "base/allocate.h"
#include "symbolize/process/procfs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define VDSO_NAME "linux-vdso.so.1"
#define VDSO_PATH "[vdso]"
#define DELETED " (deleted)"

static bool open_source(struct elf_file *file, const char *source, const struct module_identity *identity)
{
    bool opened = strcmp(source, VDSO_PATH) == 0 ? elf_file_open_vdso(file) : elf_file_open(file, source);
    if (opened && !elf_file_has_identity(file, identity))
        elf_file_close(file);
    return file->elf != NULL;
}

/* Takes `source` over. */
static bool try_source(struct module_location *location, struct elf_file *file, char *source,
                       const struct module_identity *identity)
{
    if (open_source(file, source, identity))
        location->source = source;
    else
        free(source);
    return location->source != NULL;
}

void module_location_at_path(struct module_location *location, struct elf_file *file, const char *path,
                             const struct module_identity *identity)
{
    *location = (struct module_location){.path = copy_text(path), .root = copy_text("")};
    try_source(location, file, copy_text(path), identity);
}

struct mapped_file {
    uint64_t start, end;
    char *path; /* NULL if no file is mapped there, or the process has ended */
    bool deleted;
};

static struct mapped_file find_mapped_file(pid_t pid, uint64_t address)
{
    struct mapping_reader reader;
    struct mapping mapping = {0};
    mapping_reader_init(&reader, pid);
    while (mapping.end <= address && mapping_reader_next(&reader, &mapping))
        continue;
    struct mapped_file file = {.start = mapping.start, .end = mapping.end};
    if (address >= mapping.start && address < mapping.end && *mapping.name == '/') {
        size_t length = strlen(mapping.name), mark = strlen(DELETED);
        file.deleted = length > mark && strcmp(mapping.name + length - mark, DELETED) == 0;
        file.path = copy_bytes(mapping.name, file.deleted ? length - mark : length);
    }
    mapping_reader_deinit(&reader);
    return file;
}

static bool try_under_root(struct module_location *location, struct elf_file *file, pid_t pid,
                           const struct module_identity *identity)
{
    if (!try_source(location, file, format_text("/proc/%d/root%s", pid, location->path), identity))
        return false;
    free(location->root);
    location->root = format_text("/proc/%d/root", pid);
    return true;
}

void module_location_in_process(struct module_location *location, struct elf_file *file, pid_t pid,
                                const char *loaded_as, uint64_t address,
                                const struct module_identity *identity)
{
    if (strcmp(loaded_as, VDSO_NAME) == 0) {
        module_location_at_path(location, file, VDSO_PATH, identity);
        return;
    }
    struct mapped_file mapping = find_mapped_file(pid, address);
    /* The loader's name is the one that users know: libc.so.6, not the file that it links to. */
    const char *path = loaded_as[0] != '/' && mapping.path ? mapping.path : loaded_as;
    *location =
        (struct module_location){.path = copy_text(*path ? path : "[executable]"), .root = copy_text("")};

    /* What has taken a deleted file's path is most likely another file: only a build id can vouch for it. */
    bool found = !mapping.deleted && (try_source(location, file, copy_text(path), identity) ||
                                      try_under_root(location, file, pid, identity));
    found =
        found || try_source(location, file, format_text("/proc/%d/exe", pid), identity) ||
        try_source(location, file,
                   format_text("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping.start, mapping.end),
                   identity);
    if (!found && mapping.path && (!mapping.deleted || identity->build_id_size))
        try_source(location, file, copy_text(mapping.path), identity);
    free(mapping.path);
}

bool module_location_reopen(const struct module_location *location, struct elf_file *file,
                            const struct module_identity *identity)
{
    return location->source && open_source(file, location->source, identity);
}

const char *module_location_name(const struct module_location *location)
{
    const char *slash = strrchr(location->path, '/');
    if (slash)
        return slash + 1;
    return strcmp(location->path, VDSO_PATH) == 0 ? VDSO_NAME : location->path;
}

void module_location_deinit(struct module_location *location)
{
    free(location->path);
    free(location->root);
    free(location->source);
}
