#include "symbolize/target/remote_target.h"

#include "inspect/elf/headers.h"
#include "symbolize/target/made_unwind_index.h"
#include "symbolize/target/range_reader.h"

/* The position of the first module that ends above `address`. */
static size_t position_of(const struct remote_target *remote, vm_address address)
{
    size_t low = 0, high = remote->modules.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (remote->modules.items[middle].loaded.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t remote_target_module_at(const struct remote_target *remote, vm_address address)
{
    size_t position = position_of(remote, address);
    bool is_inside =
        position < remote->modules.count && address >= remote->modules.items[position].loaded.start;
    return is_inside ? position : remote->modules.count;
}

static bool find_module(const struct target *target, vm_address address, struct loaded_module *out)
{
    const struct remote_target *remote = target->context;
    size_t position = remote_target_module_at(remote, address);
    if (position == remote->modules.count)
        return false;
    *out = remote->modules.items[position].loaded;
    return true;
}

void remote_target_init(struct remote_target *remote, struct reader *memory)
{
    *remote =
        (struct remote_target){.target = {.memory = memory, .find_module = find_module, .context = remote}};
}

static void free_module(const struct loaded_module *module)
{
    if (module->made_index)
        free(module->made_index->rows);
    free((void *)module->made_index);
    free((char *)module->path);
}

void remote_target_deinit(struct remote_target *remote)
{
    for (size_t i = 0; i < remote->modules.count; i++)
        free_module(&remote->modules.items[i].loaded);
    free(remote->modules.items);
}

bool remote_target_list_module(struct remote_target *remote, vm_address start, const char *path)
{
    struct loaded_module loaded;
    if (!elf_loaded_module(remote->target.memory, start, &loaded))
        return false;
    for (size_t i = 0; i < remote->modules.count; i++) {
        struct remote_module *module = &remote->modules.items[i];
        if (module->loaded.start == start && module->loaded.end == loaded.end &&
            module->loaded.eh_frame_header == loaded.eh_frame_header &&
            strcmp(module->loaded.path, path) == 0)
            return module->is_listed = true;
        /* In a small file the first page is mapped again, for the next segment. */
        if (module->is_listed && start > module->loaded.start && start < module->loaded.end &&
            strcmp(module->loaded.path, path) == 0)
            return true;
    }
    loaded.path = copy_text(path);
    *ARRAY_PUSH(remote->modules) = (struct remote_module){.loaded = loaded, .is_listed = true};
    remote->target.module_generation++;
    return true;
}

static int compare_starts(const void *left, const void *right)
{
    const struct remote_module *a = left, *b = right;
    return (a->loaded.start > b->loaded.start) - (a->loaded.start < b->loaded.start);
}

void remote_target_end_listing(struct remote_target *remote)
{
    size_t kept = 0;
    for (size_t i = 0; i < remote->modules.count; i++) {
        struct remote_module module = remote->modules.items[i];
        if (module.is_listed) {
            module.is_listed = false;
            remote->modules.items[kept++] = module;
        } else {
            free_module(&module.loaded);
            remote->target.module_generation++;
        }
    }
    remote->modules.count = kept;
    if (kept)
        qsort(remote->modules.items, kept, sizeof *remote->modules.items, compare_starts);
}

/* The image has no segments if the module's headers cannot be read. */
struct module_image {
    struct elf_image image;
    struct range_reader ranges;
    Elf64_Phdr *segments;
};

static void module_image_init(struct module_image *out, const struct remote_module *module,
                              struct reader *memory)
{
    struct program_headers headers;
    if (!elf_find_program_headers(memory, module->loaded.start, &headers))
        headers.count = 0;
    out->segments = allocate(headers.count + 1, sizeof *out->segments);
    size_t count = 0;
    while (count < headers.count && elf_program_header(memory, headers, count, &out->segments[count]))
        count++;
    range_reader_init(&out->ranges, memory);
    elf_image_init(&out->image, &out->ranges.reader, module->loaded.bias, out->segments, count);
    if (module->loaded.made_index)
        out->image.made_index = *module->loaded.made_index;
}

static void module_image_deinit(struct module_image *image)
{
    range_reader_deinit(&image->ranges);
    free(image->segments);
}

static void examine(struct remote_module *module, struct reader *memory, struct build_catalog *catalog)
{
    struct module_image image;
    module_image_init(&image, module, memory);
    if (!module->loaded.eh_frame_header && !module->loaded.made_index) {
        struct made_unwind_index made = image.image.made_index = make_unwind_index(&image.image);
        module->loaded.made_index = made.rows ? copy_bytes(&made, sizeof made) : NULL;
    }
    struct lua_module lua;
    if (find_lua_in_image(&image.image, &lua)) {
        module->build = build_catalog_add(catalog, &lua);
        module->interpreter_start = lua.interpreter_start;
    }
    /* The loader may be mapping the module at this moment. */
    module->is_examined = module->build || (image.image.segment_count && !image.ranges.has_failed);
    module_image_deinit(&image);
}

vm_address remote_module_symbol(const struct remote_target *remote, const struct remote_module *module,
                                const char *name)
{
    struct module_image image;
    module_image_init(&image, module, remote->target.memory);
    vm_address address = elf_image_symbol(&image.image, name);
    module_image_deinit(&image);
    return address;
}

void remote_target_find_builds(struct remote_target *remote, struct build_catalog *catalog)
{
    struct target *target = &remote->target;
    size_t count = 0;
    for (size_t i = 0; i < remote->modules.count; i++) {
        struct remote_module *module = &remote->modules.items[i];
        if (!module->is_examined) {
            examine(module, target->memory, catalog);
            target->module_generation += module->build != NULL;
        }
        if (module->build && module->build->can_walk && count < TARGET_MAX_VM_BUILDS)
            target->builds[count++] = (struct vm_build){.interpreter_start = module->interpreter_start,
                                                        .layout = &module->build->description.layout,
                                                        .map = &module->build->map,
                                                        .module_start = module->loaded.start,
                                                        .module_end = module->loaded.end,
                                                        .session_index = module->build->index};
    }
    while (count < TARGET_MAX_VM_BUILDS)
        target->builds[count++] = (struct vm_build){0};
}

const struct known_build *remote_target_learn(struct remote_target *remote, const struct stack *stack)
{
    if (!stack->build)
        return NULL;
    size_t position = position_of(remote, stack->build->interpreter_start);
    struct known_build *known =
        position < remote->modules.count ? remote->modules.items[position].build : NULL;
    return known && known_build_learn(known, remote->target.memory, stack) ? known : NULL;
}
