#include "inspect/elf/image.h"

void elf_image_init(struct elf_image *image, struct reader *reader, vm_address bias,
                    const Elf64_Phdr *segments, size_t segment_count)
{
    *image = (struct elf_image){.reader = reader,
                                .start = UINT64_MAX,
                                .bias = bias,
                                .segments = segments,
                                .segment_count = segment_count};
    for (const Elf64_Phdr *segment = segments; segment < segments + segment_count; segment++) {
        vm_address start = bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && start < image->start)
            image->start = start;
        if (segment->p_type == PT_LOAD && start + segment->p_memsz > image->end)
            image->end = start + segment->p_memsz;
    }
}

static const uint8_t *map_in_place(struct reader *reader, vm_address address, size_t size)
{
    (void)reader, (void)size;
    return (const uint8_t *)address;
}

void elf_image_init_self(struct elf_image *image, vm_address bias, const Elf64_Phdr *segments,
                         size_t segment_count)
{
    static struct reader in_place = {.map_range = map_in_place};
    elf_image_init(image, &in_place, bias, segments, segment_count);
}

const Elf64_Phdr *elf_image_segment(const struct elf_image *image, uint32_t type)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == type)
            return &image->segments[i];
    return NULL;
}

struct span elf_image_bytes(const struct elf_image *image, vm_address address, size_t size)
{
    static const uint8_t nothing[1];
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        uint64_t offset = address - image->bias - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_R) || offset >= segment->p_filesz)
            continue;
        size = size < segment->p_filesz - offset ? size : segment->p_filesz - offset;
        const uint8_t *bytes = image->reader->map_range(image->reader, address, size);
        if (bytes)
            return (struct span){bytes, bytes + size};
    }
    return (struct span){nothing, nothing};
}

bool elf_image_copy(const struct elf_image *image, vm_address address, void *out, size_t size)
{
    struct span bytes = elf_image_bytes(image, address, size);
    if (span_size(bytes) == size)
        memcpy(out, bytes.start, size);
    return span_size(bytes) == size;
}
