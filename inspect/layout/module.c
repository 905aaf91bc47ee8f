#include "inspect/layout/interpreter.h"

#include "contract/record_module.h"
#include "inspect/elf/unwind_index.h"

static bool try_function(struct lua_module *module, vm_address index, struct unwind_index_row row,
                         int64_t extent)
{
    vm_address start = index + (vm_address)(int64_t)row.function;
    struct span code = elf_image_bytes(&module->image, start,
                                       (size_t)(extent < MAX_SEARCHED_SIZE ? extent : MAX_SEARCHED_SIZE));
    struct span entry =
        elf_image_bytes(&module->image, index + (vm_address)(int64_t)row.entry, UNWIND_ENTRY_HEAD_SIZE);
    struct recognized_interpreter found;
    if (!recognize_interpreter(code, entry, &found))
        return false;
    module->interpreter_start = start + (vm_address)(found.code.start - code.start);
    module->interpreter_size = (uint32_t)span_size(found.code);
    module->c_frame_size = found.c_frame_size;
    module->fingerprint = module_check(found.code.start, module->interpreter_size);
    return true;
}

/* Few functions are as long as the interpreter, so few of them need a closer look. */
static bool search_rows(struct lua_module *module, vm_address index, const uint8_t *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct unwind_index_row row = unwind_index_row(rows, i);
        int64_t extent = i + 1 < count ? (int64_t)unwind_index_row(rows, i + 1).function - row.function
                                       : VM_MAX_INTERPRETER_SIZE;
        if (extent >= MIN_INTERPRETER_SIZE && try_function(module, index, row, extent))
            return true;
    }
    return false;
}

static bool find_interpreter(struct lua_module *module)
{
    const Elf64_Phdr *segment = elf_image_segment(&module->image, PT_GNU_EH_FRAME);
    const struct made_unwind_index *made = &module->image.made_index;
    if (!segment)
        return search_rows(module, made->base, (const uint8_t *)made->rows, made->count);
    vm_address index = module->image.bias + segment->p_vaddr;
    uint8_t header[UNWIND_INDEX_HEADER_SIZE];
    size_t count =
        elf_image_copy(&module->image, index, header, sizeof header) ? unwind_index_count(header) : 0;
    struct span rows =
        elf_image_bytes(&module->image, index + sizeof header, count * sizeof(struct unwind_index_row));
    return span_size(rows) == count * sizeof(struct unwind_index_row) &&
           search_rows(module, index, rows.start, count);
}

bool find_lua_in_image(const struct elf_image *image, struct lua_module *out)
{
    *out = (struct lua_module){.image = *image};
    if (find_interpreter(out))
        out->kind = LUA_KIND_LUAJIT;
    else if (elf_image_symbol(image, "lua_gettop") && elf_image_symbol(image, "lua_checkstack"))
        out->kind = LUA_KIND_OTHER;
    return out->kind != LUA_KIND_NONE;
}

bool find_lua_module(const struct dl_phdr_info *info, struct lua_module *out)
{
    struct elf_image image;
    elf_image_init_self(&image, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum);
    return find_lua_in_image(&image, out);
}
