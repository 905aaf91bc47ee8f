#include "symbolize/native/location.h"

#include "base/allocate.h"
#include "base/clock.h"
#include "symbolize/native/memory_image.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define VDSO_NAME "linux-vdso.so.1"
#define VDSO_PATH "[vdso]"

struct search {
    const struct module_identity *identity;
    uint64_t time; /* as in the sighting */
    struct elf_file *file;
    bool met_newer_file;
};

static uint64_t nanoseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* Two builds with no build id may have identical loaded parts, so only the file's times can show
 * that it is newer than the sighting. Deleting a file also sets its ctime. A time in the future
 * comes from another clock. */
static bool is_newer(const struct search *search)
{
    const struct stat *status = &search->file->status;
    if (search->identity->build_id_size || !search->time)
        return false;
    uint64_t changed = nanoseconds_of(status->st_nlink ? status->st_ctim : status->st_mtim);
    uint64_t now = read_clock(CLOCK_REALTIME);
    return changed <= now && now - changed + search->time < monotonic_now();
}

/* Takes ownership of `descriptor`. */
static bool try_file(struct search *search, int descriptor)
{
    if (!elf_file_adopt(search->file, descriptor))
        return false;
    bool is_too_new = is_newer(search);
    search->met_newer_file |= is_too_new;
    if (is_too_new || !elf_file_has_identity(search->file, search->identity))
        elf_file_close(search->file);
    return search->file->elf != NULL;
}

static bool try_path(struct search *search, const struct target_access *target, const char *path)
{
    return try_file(search, target_open_file(target, path)) || try_file(search, target_open_file(NULL, path));
}

static void note_file(struct module_location *location, const struct elf_file *file)
{
    location->origin = MODULE_FROM_FILE;
    if (file->image)
        return;
    uint64_t facts[] = {file->status.st_dev, file->status.st_ino, (uint64_t)file->status.st_size,
                        nanoseconds_of(file->status.st_mtim)};
    location->version = XXH3_64bits(facts, sizeof facts);
    location->real_path = real_path_of(file->descriptor);
}

void module_location_at_path(struct module_location *location, struct elf_file *file, const char *path,
                             const struct module_identity *identity)
{
    *location = (struct module_location){.path = copy_text(path)};
    if (strcmp(path, VDSO_PATH) != 0)
        try_file(&(struct search){.identity = identity, .file = file}, target_open_file(NULL, path));
    else if (elf_file_open_vdso(file) && !elf_file_has_identity(file, identity))
        elf_file_close(file);
    if (file->elf)
        note_file(location, file);
}

static void find_in_target(struct module_location *location, struct search *search,
                           const struct module_sighting *sighting, const char *loaded_as)
{
    const struct target_access *target = &sighting->target;
    struct mapped_file mapped = target->methods->find_mapped_file(target, sighting->record->start);
    /* The loader's name is the one that users know: libc.so.6, not the file that it links to. */
    const char *path = loaded_as[0] != '/' && mapped.path ? mapped.path : loaded_as;
    *location = (struct module_location){.path = copy_text(*path ? path : "[executable]")};

    /* A new file at a deleted file's path is probably different, so accept it only by build id. */
    bool trusts_paths = !mapped.is_deleted || search->identity->build_id_size;
    if (try_file(search, mapped.descriptor) ||
        (trusts_paths &&
         (try_path(search, target, path) || (mapped.path && try_path(search, target, mapped.path))))) {
        note_file(location, search->file);
    } else if (mapped.path && !search->met_newer_file) {
        location->origin = MODULE_FROM_MEMORY;
        location->version = mapped.inode;
    }
    free(mapped.path);
}

void module_location_in_target(struct module_location *location, struct elf_file *file,
                               const struct module_sighting *sighting, const struct module_identity *identity)
{
    char *loaded_as =
        copy_bytes(sighting->record->path, sighting->size - offsetof(struct record_module, path));
    if (strcmp(loaded_as, VDSO_NAME) != 0) {
        find_in_target(location, &(struct search){identity, sighting->time, file, false}, sighting,
                       loaded_as);
    } else {
        /* A core's vDSO may come from another kernel. */
        module_location_at_path(location, file, VDSO_PATH, identity);
        location->origin = file->elf ? MODULE_FROM_FILE : MODULE_FROM_MEMORY;
    }
    free(loaded_as);
}

void module_location_read_memory(struct module_location *location, struct elf_file *file,
                                 const struct module_sighting *sighting,
                                 const struct module_identity *identity)
{
    const struct target_methods *methods = sighting->target.methods;
    struct reader *reader = methods->open_memory(&sighting->target, 0);
    if (memory_image_open(file, reader, sighting->record->start, sighting->record->bias) &&
        !elf_file_has_identity(file, identity))
        elf_file_close(file);
    methods->close_memory(reader);
    if (!file->elf)
        location->origin = MODULE_MISSING;
}

const char *module_name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (slash)
        return slash + 1;
    return strcmp(path, VDSO_PATH) == 0 ? VDSO_NAME : path;
}

void module_location_deinit(struct module_location *location)
{
    free(location->path);
    free(location->real_path);
}
