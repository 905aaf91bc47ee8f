#include "symbolize/native/elf_file.h"

#include "base/allocate.h"

#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static void release(struct elf_file *file)
{
    elf_end(file->elf);
    if (file->image)
        free(file->image);
    else
        close(file->descriptor);
    *file = (struct elf_file){0};
}

static bool keep_if_usable(struct elf_file *file)
{
    if (file->elf && elf_kind(file->elf) == ELF_K_ELF && gelf_getclass(file->elf) == ELFCLASS64)
        return true;
    release(file);
    return false;
}

/* libelf allocates for every section at once. A count that does not fit the header is in the first section's;
 * no executable or library needs that. */
static bool has_sane_counts(int descriptor)
{
    Elf64_Ehdr header;
    return pread(descriptor, &header, sizeof header, 0) == sizeof header &&
           header.e_ident[EI_CLASS] == ELFCLASS64 && (header.e_shnum || !header.e_shoff) &&
           header.e_phnum != PN_XNUM;
}

bool elf_file_adopt(struct elf_file *file, int descriptor)
{
    *file = (struct elf_file){0};
    if (descriptor < 0)
        return false;
    file->descriptor = descriptor;
    elf_version(EV_CURRENT);
    if (fstat(descriptor, &file->status) == 0 && has_sane_counts(descriptor))
        file->elf = elf_begin(descriptor, ELF_C_READ, NULL);
    return keep_if_usable(file);
}

bool elf_file_open(struct elf_file *file, const struct target_access *target, const char *path)
{
    return elf_file_adopt(file, target_open_file(target, path));
}

bool elf_file_adopt_image(struct elf_file *file, void *image, size_t size)
{
    elf_version(EV_CURRENT);
    *file = (struct elf_file){.elf = elf_memory(image, size), .descriptor = -1, .image = image};
    return keep_if_usable(file);
}

/* The kernel gives every 64-bit process the same vDSO, so ours stands in for the host's. */
bool elf_file_open_vdso(struct elf_file *file)
{
    *file = (struct elf_file){0};
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return false;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_file_adopt_image(file, copy_bytes(header, size), size);
}

void elf_file_close(struct elf_file *file)
{
    if (file->elf)
        release(file);
}

/* libdw reads every note to find the build id. */
static bool has_small_notes(const struct elf_file *file)
{
    uint64_t room = 16 << 20;
    GElf_Phdr segment;
    GElf_Shdr header;
    for (int i = 0; room && gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_NOTE)
            room -= segment.p_filesz < room ? segment.p_filesz : room;
    for (Elf_Scn *section = NULL; room && (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
            room -= header.sh_size < room ? header.sh_size : room;
    return room;
}

void elf_file_read_build_id(const struct elf_file *file, struct module_identity *identity)
{
    const void *build_id = NULL;
    ssize_t size = has_small_notes(file) ? dwelf_elf_gnu_build_id(file->elf, &build_id) : 0;
    if (size <= 0)
        return;
    identity->build_id_size = size < MODULE_MAX_BUILD_ID ? (uint32_t)size : MODULE_MAX_BUILD_ID;
    memcpy(identity->build_id, build_id, identity->build_id_size);
}

bool elf_file_has_build_id(const struct elf_file *file, const struct module_identity *identity)
{
    struct module_identity own = {0};
    elf_file_read_build_id(file, &own);
    return own.build_id_size && own.build_id_size == identity->build_id_size &&
           memcmp(own.build_id, identity->build_id, own.build_id_size) == 0;
}

static bool passes_check(const struct elf_file *file, const struct module_identity *identity)
{
    GElf_Phdr segment;
    if (!elf_file_segment(file, PT_GNU_EH_FRAME, &segment))
        return false;
    const uint8_t *bytes = elf_file_bytes(file, segment.p_vaddr, identity->checked_size);
    return bytes && module_check(bytes, identity->checked_size) == identity->check;
}

bool elf_file_has_identity(const struct elf_file *file, const struct module_identity *identity)
{
    if (!identity->build_id_size && !identity->checked_size)
        return false;
    return (!identity->build_id_size || elf_file_has_build_id(file, identity)) &&
           (!identity->checked_size || passes_check(file, identity));
}

bool elf_file_changed(const struct elf_file *file)
{
    struct stat now;
    if (!file->elf || file->image)
        return false;
    return fstat(file->descriptor, &now) != 0 || now.st_size != file->status.st_size ||
           now.st_mtim.tv_sec != file->status.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != file->status.st_mtim.tv_nsec;
}

uint32_t elf_file_machine(const struct elf_file *file)
{
    GElf_Ehdr header;
    return gelf_getehdr(file->elf, &header) ? header.e_machine : EM_NONE;
}

const uint8_t *elf_file_bytes(const struct elf_file *file, uint64_t address, size_t size)
{
    GElf_Phdr segment;
    for (int i = 0; size <= ELF_MAX_PART_SIZE && gelf_getphdr(file->elf, i, &segment); i++) {
        uint64_t offset = address - segment.p_vaddr;
        if (segment.p_type != PT_LOAD || offset >= segment.p_filesz || size > segment.p_filesz - offset)
            continue;
        Elf_Data *data =
            elf_getdata_rawchunk(file->elf, (int64_t)(segment.p_offset + offset), size, ELF_T_BYTE);
        return data ? data->d_buf : NULL;
    }
    return NULL;
}

bool elf_file_segment(const struct elf_file *file, uint32_t type, GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(file->elf, i, segment); i++)
        if (segment->p_type == type)
            return true;
    return false;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    size_t names = 0;
    if (!file->elf || elf_getshdrstrndx(file->elf, &names) != 0 ||
        !elf_file_data(elf_getscn(file->elf, names)))
        return NULL;
    for (Elf_Scn *section = elf_nextscn(file->elf, NULL); section;
         section = elf_nextscn(file->elf, section)) {
        if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(file->elf, names, header->sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

Elf_Data *elf_file_data(Elf_Scn *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_size > ELF_MAX_PART_SIZE)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf && data->d_size ? data : NULL;
}
