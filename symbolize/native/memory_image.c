#include "symbolize/native/memory_image.h"

#include "base/allocate.h"
#include "inspect/elf/headers.h"

enum {
    MAX_SEGMENTS = 64
};

static bool holds(const Elf64_Phdr *segment, const Elf64_Phdr *part)
{
    return part->p_vaddr - segment->p_vaddr < segment->p_filesz;
}

/* Code and data are not needed, unless they share a segment with the tables. */
static bool is_needed(const Elf64_Phdr *segments, size_t count, const Elf64_Phdr *segment)
{
    bool holds_tables = !segment->p_offset || segment->p_flags == PF_R;
    for (size_t i = 0; i < count; i++)
        holds_tables |= segments[i].p_type == PT_GNU_EH_FRAME && holds(segment, &segments[i]);
    return segment->p_type == PT_DYNAMIC || (segment->p_type == PT_LOAD && holds_tables);
}

/* glibc's loader relocates these entries in place. */
static void undo_relocation(uint8_t *entries, size_t size, vm_address bias)
{
    for (Elf64_Dyn entry; size >= sizeof entry; entries += sizeof entry, size -= sizeof entry) {
        memcpy(&entry, entries, sizeof entry);
        bool is_address = entry.d_tag == DT_SYMTAB || entry.d_tag == DT_STRTAB || entry.d_tag == DT_HASH ||
                          entry.d_tag == DT_GNU_HASH;
        if (is_address && entry.d_un.d_ptr >= bias)
            entry.d_un.d_ptr -= bias;
        memcpy(entries, &entry, sizeof entry);
    }
}

bool memory_image_open(struct elf_file *file, struct reader *reader, vm_address start, vm_address bias)
{
    struct program_headers headers;
    Elf64_Phdr segments[MAX_SEGMENTS];
    size_t count = 0, size = sizeof(Elf64_Ehdr);
    *file = (struct elf_file){0};
    if (!elf_find_program_headers(reader, start & -(vm_address)READER_PAGE_SIZE, &headers))
        return false;
    for (; count < MAX_SEGMENTS && elf_program_header(reader, headers, count, &segments[count]); count++) {
        const Elf64_Phdr *segment = &segments[count];
        if (segment->p_offset > ELF_MAX_PART_SIZE || segment->p_filesz > ELF_MAX_PART_SIZE)
            return false;
        size = segment->p_offset + segment->p_filesz > size ? segment->p_offset + segment->p_filesz : size;
    }
    uint8_t *image = allocate(size, 1);
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        /* What a core omits stays zero, which is not a valid entry in any table. */
        if (is_needed(segments, count, segment))
            reader_copy_pages(reader, bias + segment->p_vaddr, image + segment->p_offset, segment->p_filesz);
        if (segment->p_type == PT_DYNAMIC)
            undo_relocation(image + segment->p_offset, segment->p_filesz, bias);
    }
    Elf64_Ehdr *header = (Elf64_Ehdr *)image;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    return elf_file_adopt_image(file, image, size);
}
