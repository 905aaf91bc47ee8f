#include "symbolize/core/core_memory.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>
#include <uthash.h>

#include "symbolize/target/access.h"

struct file_page {
    vm_address address;
    uint8_t bytes[READER_PAGE_SIZE];
    UT_hash_handle hh;
};

static int open_root(const struct target_access *access)
{
    return open(access->context, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* The path comes from the core, so it must not lead out of the root. */
static int open_under(const char *root, const char *path)
{
    static const struct target_methods methods = {.open_root = open_root};
    return target_open_file(&(struct target_access){.methods = &methods, .context = (char *)root}, path);
}

/* The first page holds the size of every segment, and the build id if there is one. Stripping a file changes
 * only where its section headers are. */
static bool is_same_build(const uint8_t *dumped, const uint8_t *file, size_t size)
{
    const size_t flags = offsetof(Elf64_Ehdr, e_flags), rest = sizeof(Elf64_Ehdr);
    return size > rest && memcmp(dumped, file, offsetof(Elf64_Ehdr, e_shoff)) == 0 &&
           memcmp(dumped + flags, file + flags, offsetof(Elf64_Ehdr, e_shentsize) - flags) == 0 &&
           memcmp(dumped + rest, file + rest, size - rest) == 0;
}

static enum core_module_state check_file(int descriptor, const uint8_t *dumped)
{
    uint8_t page[READER_PAGE_SIZE];
    ssize_t size = descriptor < 0 ? -1 : pread(descriptor, page, sizeof page, 0);
    if (size < 0)
        return CORE_MODULE_MISSING;
    if (!dumped)
        return size > SELFMAG && memcmp(page, ELFMAG, SELFMAG) == 0 ? CORE_MODULE_UNCHECKED
                                                                    : CORE_MODULE_DIFFERS;
    return is_same_build(dumped, page, (size_t)size) ? CORE_MODULE_MATCHES : CORE_MODULE_DIFFERS;
}

static void add_module(struct core_memory *memory, const struct core_mapping *mapping,
                       struct core_search search)
{
    const struct core_file *core = memory->core;
    const uint8_t *dumped = core_bytes(core, mapping->start, READER_PAGE_SIZE);
    if (mapping->offset || (dumped && memcmp(dumped, ELFMAG, SELFMAG) != 0))
        return;
    const struct core_mapping *entry = core_mapping_at(core, core->entry_point);
    struct core_module module = {.mapped_as = mapping->path,
                                 .path = copy_text(mapping->path),
                                 .start = mapping->start,
                                 .is_executable = entry && strcmp(entry->path, mapping->path) == 0};
    cut_deleted_mark(module.path);
    bool is_given = module.is_executable && search.executable;
    module.source = is_given ? copy_text(search.executable)
                             : format_text("%s%s", search.root ? search.root : "", module.path);
    module.descriptor = is_given ? target_open_file(NULL, search.executable)
                                 : open_under(search.root ? search.root : "/", module.path);
    module.state = check_file(module.descriptor, dumped);
    if (module.state > CORE_MODULE_UNCHECKED && module.descriptor >= 0) {
        close(module.descriptor);
        module.descriptor = -1;
    }
    /* With neither a header nor a file that has one, it is most likely data. */
    if (dumped || module.descriptor >= 0 || module.is_executable || strstr(module.path, ".so")) {
        *ARRAY_PUSH(memory->modules) = module;
        return;
    }
    free(module.path);
    free(module.source);
}

void core_memory_init(struct core_memory *memory, const struct core_file *core, struct core_search search)
{
    *memory = (struct core_memory){.core = core};
    for (size_t i = 0; i < core->mappings.count; i++)
        add_module(memory, &core->mappings.items[i], search);
}

void core_memory_deinit(struct core_memory *memory)
{
    for (size_t i = 0; i < memory->modules.count; i++) {
        struct core_module *module = &memory->modules.items[i];
        if (module->descriptor >= 0)
            close(module->descriptor);
        free(module->path);
        free(module->source);
    }
    free(memory->modules.items);
    struct file_page *page = memory->file_pages;
    HASH_CLEAR(hh, memory->file_pages);
    for (struct file_page *next; page; page = next) {
        next = page->hh.next;
        free(page);
    }
}

static int descriptor_behind(const struct core_memory *memory, const struct core_mapping *mapping)
{
    for (size_t i = 0; i < memory->modules.count; i++)
        if (strcmp(memory->modules.items[i].mapped_as, mapping->path) == 0)
            return memory->modules.items[i].descriptor;
    return -1;
}

static const uint8_t *page_from_file(struct core_memory *memory, vm_address address)
{
    struct file_page *page;
    HASH_FIND(hh, memory->file_pages, &address, sizeof address, page);
    if (page)
        return page->bytes;
    const struct core_mapping *mapping = core_mapping_at(memory->core, address);
    int descriptor = mapping ? descriptor_behind(memory, mapping) : -1;
    if (descriptor < 0)
        return NULL;
    page = allocate(1, sizeof *page);
    page->address = address;
    if (pread(descriptor, page->bytes, sizeof page->bytes,
              (off_t)(mapping->offset + address - mapping->start)) <= 0) {
        free(page);
        return NULL;
    }
    HASH_ADD(hh, memory->file_pages, address, sizeof address, page);
    return page->bytes;
}

/* A page that should have been dumped may differ from its file, so if the core is truncated, the file
 * is no substitute. */
static const uint8_t *map_core_page(struct reader *reader, vm_address page)
{
    struct core_memory *memory = reader->context;
    const struct core_segment *segment = core_segment_at(memory->core, page);
    if (!segment || page - segment->start >= segment->dumped_size)
        return page_from_file(memory, page);
    const uint8_t *bytes = core_bytes(memory->core, page, READER_PAGE_SIZE);
    const struct core_mapping *mapping = bytes ? NULL : core_mapping_at(memory->core, page);
    bool is_header = mapping && !mapping->offset && !segment->is_writable;
    return is_header ? page_from_file(memory, page) : bytes;
}

void core_reader_init(struct reader *reader, struct core_memory *memory)
{
    *reader = (struct reader){.map_page = map_core_page, .context = memory, .round = 1};
}
