#include "symbolize/native/debug_file.h"

#include "base/allocate.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

char *build_id_path(const char *folder, const struct module_identity *identity)
{
    char digits[2 * MODULE_MAX_BUILD_ID + 1] = {0};
    for (size_t i = 0; i < identity->build_id_size; i++)
        snprintf(digits + 2 * i, 3, "%02x", identity->build_id[i]);
    return format_text("%s/.build-id/%.2s/%s.debug", folder, digits, digits + 2);
}

static bool open_by_build_id(struct elf_file *debug, const struct target_access *target,
                             const struct module_identity *identity)
{
    if (!identity->build_id_size)
        return false;
    char *path = build_id_path(DEBUG_FOLDER, identity);
    if (elf_file_open(debug, target, path) && !elf_file_has_build_id(debug, identity))
        elf_file_close(debug);
    free(path);
    return debug->elf != NULL;
}

static uint32_t checksum(const struct elf_file *file)
{
    uint8_t block[1 << 16];
    uLong sum = 0;
    ssize_t size = 0;
    for (off_t offset = 0; (size = pread(file->descriptor, block, sizeof block, offset)) > 0; offset += size)
        sum = crc32(sum, block, (uInt)size);
    return (uint32_t)sum;
}

static bool is_linked_file(const struct elf_file *debug, const struct elf_file *binary,
                           const struct module_identity *identity, uint32_t expected_checksum)
{
    /* A debug file in another folder may have the binary's own name. */
    if (debug->status.st_dev == binary->status.st_dev && debug->status.st_ino == binary->status.st_ino)
        return false;
    /* A matching build id saves reading all of a large file. */
    return elf_file_has_build_id(debug, identity) ||
           (debug->status.st_size <= ELF_MAX_PART_SIZE && checksum(debug) == expected_checksum);
}

static bool open_by_link(struct elf_file *debug, const struct target_access *target, const char *path,
                         const struct elf_file *binary, const struct module_identity *identity)
{
    static const struct {
        const char *before, *after;
    } places[] = {{"", ""}, {"", "/.debug"}, {DEBUG_FOLDER, ""}};

    GElf_Word expected = 0;
    GElf_Shdr header;
    bool has_link = elf_file_section(binary, ".gnu_debuglink", &header) && header.sh_size <= PATH_MAX;
    const char *link = has_link ? dwelf_elf_gnu_debuglink(binary->elf, &expected) : NULL;
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; link && slash && !debug->elf && i < COUNT_OF(places); i++) {
        char *candidate =
            format_text("%s%.*s%s/%s", places[i].before, (int)(slash - path), path, places[i].after, link);
        if (elf_file_open(debug, target, candidate) && !is_linked_file(debug, binary, identity, expected))
            elf_file_close(debug);
        free(candidate);
    }
    return debug->elf != NULL;
}

bool debug_file_open(struct elf_file *debug, const struct target_access *target,
                     const struct module_location *location, const struct elf_file *binary,
                     const struct module_identity *identity)
{
    const char *real_path = location->real_path;
    *debug = (struct elf_file){0};
    return open_by_build_id(debug, target, identity) ||
           open_by_link(debug, target, location->path, binary, identity) ||
           (real_path && strcmp(real_path, location->path) != 0 &&
            open_by_link(debug, target, real_path, binary, identity));
}
