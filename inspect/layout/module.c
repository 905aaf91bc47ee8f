#include "inspect/layout/interpreter.h"

#include "contract/record_module.h"

/* .eh_frame_hdr as every linker writes it: version 1, the encodings of the three things that follow
 * (pc-relative int32, uint32, header-relative int32), .eh_frame's address, a count, and sorted pairs
 * (function, FDE). */
static const uint8_t index_format[] = {1, 0x1b, 0x03, 0x3b};

enum {
    INDEX_COUNT_OFFSET = 8,
    INDEX_HEADER_SIZE = 12,
    INDEX_ENTRY_SIZE = 8
};

static void find_extent(struct lua_module *module)
{
    module->start = UINT64_MAX;
    for (size_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        vm_address start = module->bias + segment->p_vaddr;
        if (segment->p_type != PT_LOAD)
            continue;
        if (start < module->start)
            module->start = start;
        if (start + segment->p_memsz > module->end)
            module->end = start + segment->p_memsz;
    }
}

static bool try_entry(struct lua_module *module, vm_address header, const uint8_t *entry, int64_t extent)
{
    struct span code = image_from(module, header + (vm_address)(int64_t)load_i32(entry));
    if ((int64_t)span_size(code) > extent)
        code.end = code.start + extent;
    struct span unwind_entry = image_from(module, header + (vm_address)(int64_t)load_i32(entry + 4));
    return recognize_interpreter(code, unwind_entry, module);
}

/* Few functions are as long as the interpreter, so few entries need a closer look. */
static bool find_interpreter(struct lua_module *module)
{
    const ElfW(Phdr) *segment = image_segment(module, PT_GNU_EH_FRAME);
    if (!segment)
        return false;
    vm_address header = module->bias + segment->p_vaddr;
    struct span index = image_from(module, header);
    if (span_size(index) < INDEX_HEADER_SIZE || memcmp(index.start, index_format, sizeof index_format) != 0)
        return false;
    size_t count = (uint32_t)load_i32(index.start + INDEX_COUNT_OFFSET);
    if (count > (span_size(index) - INDEX_HEADER_SIZE) / INDEX_ENTRY_SIZE)
        return false;
    const uint8_t *entry = index.start + INDEX_HEADER_SIZE;
    for (size_t i = 0; i < count; i++, entry += INDEX_ENTRY_SIZE) {
        int64_t extent = i + 1 < count ? (int64_t)load_i32(entry + INDEX_ENTRY_SIZE) - load_i32(entry)
                                       : VM_MAX_INTERPRETER_SIZE;
        if (extent >= MIN_INTERPRETER_SIZE && try_entry(module, header, entry, extent))
            return true;
    }
    return false;
}

bool find_lua_module(const struct dl_phdr_info *info, struct lua_module *out)
{
    *out = (struct lua_module){
        .bias = info->dlpi_addr, .segments = info->dlpi_phdr, .segment_count = info->dlpi_phnum};
    find_extent(out);
    if (find_interpreter(out)) {
        out->kind = LUA_KIND_LUAJIT;
        out->fingerprint = module_check(bytes_at(out->interpreter_start), out->interpreter_size);
    } else if (lua_module_symbol(out, "lua_gettop") && lua_module_symbol(out, "lua_checkstack")) {
        out->kind = LUA_KIND_OTHER;
    }
    return out->kind != LUA_KIND_NONE;
}
