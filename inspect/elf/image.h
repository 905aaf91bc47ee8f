/* A loaded module's own bytes, within the segments that its program headers declare. They are read in
 * contiguous ranges, so the reader needs a map_range. Nothing in the module is trusted. */
#pragma once

#include <elf.h>

#include "inspect/elf/unwind_index.h"
#include "inspect/memory/reader.h"

struct elf_image {
    struct reader *reader;
    vm_address start, end, bias;
    const Elf64_Phdr *segments; /* in our own memory */
    size_t segment_count;
    struct made_unwind_index made_index;
};

struct span {
    const uint8_t *start, *end;
};

static inline size_t span_size(struct span span)
{
    return (size_t)(span.end - span.start);
}

void elf_image_init(struct elf_image *image, struct reader *reader, vm_address bias,
                    const Elf64_Phdr *segments, size_t segment_count);

/* For a module of this process, which is read in place for as long as it stays loaded. */
void elf_image_init_self(struct elf_image *image, vm_address bias, const Elf64_Phdr *segments,
                         size_t segment_count);

/* The first program header of a type, or NULL. */
const Elf64_Phdr *elf_image_segment(const struct elf_image *image, uint32_t type);

/* Up to `size` bytes from `address` on: fewer where its segment ends, none where they cannot be read. */
struct span elf_image_bytes(const struct elf_image *image, vm_address address, size_t size);

/* Returns false unless all the bytes can be read. */
bool elf_image_copy(const struct elf_image *image, vm_address address, void *out, size_t size);

/* The address of what the module itself exports under `name`, or 0. */
vm_address elf_image_symbol(const struct elf_image *image, const char *name);
