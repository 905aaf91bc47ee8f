#include <link.h>
#include <sched.h>
#include <sys/mman.h>

#include "inspect/elf/image.h"
#include "inspect/memory/own_modules.h"

struct listing {
    struct own_module_table *table;
    bool all_are_relocated, has_unrelocated;
    size_t count, path_size; /* needed, which may be more than the table has */
};

static struct own_module_table *spare;

static int add_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct listing *listing = context;
    struct own_module_table *table = listing->table;
    const char *path = info->dlpi_name && listing->count ? info->dlpi_name : "";
    size_t path_offset = listing->path_size, position = listing->count++;
    listing->path_size += strlen(path) + 1;
    if (!table || listing->count > table->capacity || listing->path_size >= table->path_capacity)
        return 0;

    struct elf_image image;
    elf_image_init_self(&image, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum);
    const Elf64_Phdr *index = elf_image_segment(&image, PT_GNU_EH_FRAME);
    struct own_module module = {.start = image.start,
                                .end = image.end,
                                .bias = image.bias,
                                .eh_frame_header = index ? image.bias + index->p_vaddr : 0,
                                .path = (uint32_t)path_offset,
                                .is_relocated = listing->all_are_relocated};
    struct loaded_module known;
    bool was_relocated;
    if (own_modules_find(module.start, &known, &was_relocated) && known.start == module.start &&
        known.end == module.end && strcmp(known.path, path) == 0)
        module.is_relocated |= was_relocated;
    listing->has_unrelocated |= !module.is_relocated;
    memcpy(table->paths + path_offset, path, listing->path_size - path_offset);
    for (; position && table->modules[position - 1].start < module.start; position--)
        table->modules[position] = table->modules[position - 1];
    table->modules[position] = module;
    return 0;
}

static struct own_module_table *create_table(size_t capacity, size_t path_capacity)
{
    size_t size = sizeof(struct own_module_table) + capacity * sizeof(struct own_module);
    struct own_module_table *table =
        mmap(NULL, size + path_capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED)
        return NULL;
    table->capacity = (uint32_t)capacity;
    table->path_capacity = (uint32_t)path_capacity;
    table->paths = (char *)table + size;
    return table;
}

/* Returns false if there is no memory. */
static bool fill_spare(struct listing *listing)
{
    for (;;) {
        *listing = (struct listing){.table = spare, .all_are_relocated = listing->all_are_relocated};
        if (spare)
            spare->version |= 1;
        atomic_thread_fence(memory_order_release);
        dl_iterate_phdr(add_module, listing);
        if (spare && listing->count <= spare->capacity && listing->path_size < spare->path_capacity)
            break;
        if (!(spare = create_table(2 * listing->count, 2 * listing->path_size)))
            return false;
    }
    spare->count = (uint32_t)listing->count;
    spare->version++;
    return true;
}

/* glibc holds a recursive lock around this call, so the list cannot change and refreshes are serialised. musl
 * holds none, but never unloads. */
static int refresh_if_changed(struct dl_phdr_info *first, size_t size, void *context)
{
    (void)size;
    static atomic_flag is_refreshing = ATOMIC_FLAG_INIT;
    static unsigned long long listed_changes;
    static bool has_unrelocated;
    struct listing *listing = context;
    while (atomic_flag_test_and_set(&is_refreshing))
        sched_yield();
    unsigned long long changes = first->dlpi_adds + first->dlpi_subs;
    bool is_stale =
        !own_modules || changes != listed_changes || (has_unrelocated && listing->all_are_relocated);
    if (is_stale && fill_spare(listing)) {
        spare = atomic_exchange(&own_modules, spare);
        listed_changes = changes;
        has_unrelocated = listing->has_unrelocated;
    }
    atomic_flag_clear(&is_refreshing);
    return 1;
}

void own_modules_refresh(bool all_are_relocated)
{
    struct listing listing = {.all_are_relocated = all_are_relocated};
    dl_iterate_phdr(refresh_if_changed, &listing);
}
