#include "symbolize/core/core_guesses.h"

#include <elf.h>
#include <limits.h>

#include "inspect/memory/reader.h"

enum {
    ENVIRONMENT_REACH = 128 * 1024
};

union first_page {
    uint8_t bytes[READER_PAGE_SIZE];
    Elf64_Ehdr header;
};

static bool read_first_page(const char *path, union first_page *page)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool is_read = fread(page, sizeof *page, 1, file) == 1;
    fclose(file);
    return is_read && memcmp(page->bytes, ELFMAG, SELFMAG) == 0 && page->header.e_phnum &&
           page->header.e_phoff < sizeof *page &&
           page->header.e_phnum * sizeof(Elf64_Phdr) <= sizeof *page - page->header.e_phoff;
}

static void add_mappings(struct core_file *core, const union first_page *page, vm_address start,
                         const char *path)
{
    const vm_address page_mask = -(vm_address)READER_PAGE_SIZE;
    vm_address bias = 0;
    for (size_t i = 0; i < page->header.e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, page->bytes + page->header.e_phoff + i * sizeof segment, sizeof segment);
        if (segment.p_type != PT_LOAD)
            continue;
        if (!core->mappings.count)
            bias = start - (segment.p_vaddr & page_mask);
        *ARRAY_PUSH(core->mappings) = (struct core_mapping){
            (bias + segment.p_vaddr) & page_mask,
            (bias + segment.p_vaddr + segment.p_filesz + READER_PAGE_SIZE - 1) & page_mask,
            segment.p_offset & page_mask, path};
    }
    core->entry_point = bias + page->header.e_entry;
}

void core_place_executable(struct core_file *core, const char *executable)
{
    union first_page page;
    if (!read_first_page(executable, &page))
        return;
    for (size_t i = 0; i < core->segments.count && !core->mappings.count; i++) {
        const uint8_t *dumped = core_bytes(core, core->segments.items[i].start, sizeof page);
        if (dumped && memcmp(dumped + page.header.e_phoff, page.bytes + page.header.e_phoff,
                             page.header.e_phnum * sizeof(Elf64_Phdr)) == 0)
            add_mappings(core, &page, core->segments.items[i].start, executable);
    }
}

/* The environment lies just below the program's name, at the top of the main stack. */
static char *directory_in_environment(const struct core_file *core)
{
    static const char variable[] = "\0PWD=/";
    const struct core_segment *stack = core_segment_at(core, core->program_name);
    size_t size = stack ? core->program_name - stack->start : 0;
    size = size < ENVIRONMENT_REACH ? size : ENVIRONMENT_REACH;
    const uint8_t *bytes = size ? core_bytes(core, core->program_name - size, size) : NULL;
    const uint8_t *found = bytes ? memmem(bytes, size, variable, sizeof variable - 1) : NULL;
    if (!found)
        return NULL;
    const uint8_t *path = found + sizeof variable - 2;
    return copy_bytes(path, strnlen((const char *)path, (size_t)(bytes + size - path)));
}

char *core_likely_directory(const struct core_file *core, const char *core_path)
{
    char *directory = directory_in_environment(core);
    if (directory)
        return directory;
    directory = realpath(core_path, NULL);
    if (!directory)
        return copy_text("");
    *strrchr(directory, '/') = '\0';
    return directory;
}
