#include "symbolize/native/debug_info.h"

#include "base/allocate.h"
#include "symbolize/native/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <zstd.h>

enum {
    DEEPEST_SCOPE = 256,
    COMPRESSED_WITH_ZSTD = 2 /* ELFCOMPRESS_ZSTD, which older headers lack */
};

struct debug_info {
    struct elf_file file;
    Dwarf *dwarf;
    ARRAY(void *) unpacked_sections;
    /* Those of the last address, which the next most likely shares. */
    Dwarf_Die unit, function;
    ARRAY(struct source_frame) frames;
};

/* libelf reads zstd only from 0.189 on, and only if it was built to. */
static const char *unpack_zstd(struct debug_info *info, Elf_Scn *section)
{
    GElf_Shdr header;
    GElf_Chdr packing;
    if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
        !gelf_getchdr(section, &packing))
        return NULL;
    if (packing.ch_type != ELFCOMPRESS_ZLIB && packing.ch_type != COMPRESSED_WITH_ZSTD)
        return "it is compressed in a way that ljprof does not know";
    if (packing.ch_size > 4 * (uint64_t)ELF_MAX_PART_SIZE)
        return "it is too large";
    if (packing.ch_type == ELFCOMPRESS_ZLIB || elf_compress(section, 0, 0) > 0)
        return NULL;
    Elf_Data *data = elf_file_data(section);
    void *bytes = data ? malloc(packing.ch_size) : NULL;
    *ARRAY_PUSH(info->unpacked_sections) = bytes;
    if (!bytes || ZSTD_decompress(bytes, packing.ch_size, (const char *)data->d_buf + sizeof packing,
                                  data->d_size - sizeof packing) != packing.ch_size)
        return "its compressed sections are damaged";
    data->d_buf = bytes;
    data->d_size = header.sh_size = packing.ch_size;
    data->d_type = ELF_T_BYTE;
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    gelf_update_shdr(section, &header);
    return NULL;
}

struct debug_info *debug_info_open(struct native_module *module, const char **problem)
{
    struct debug_info *info = allocate(1, sizeof *info);
    GElf_Shdr header;
    *problem = NULL;
    if (native_module_open_dwarf(module, &info->file)) {
        for (Elf_Scn *section = NULL; !*problem && (section = elf_nextscn(info->file.elf, section));)
            *problem = unpack_zstd(info, section);
        if (!*problem)
            info->dwarf = dwarf_begin_elf(info->file.elf, DWARF_C_READ, NULL);
        if (!*problem && !info->dwarf && elf_file_section(&info->file, ".debug_info", &header))
            *problem = dwarf_errmsg(-1);
    }
    if (info->dwarf)
        return info;
    debug_info_close(info);
    return NULL;
}

static void clear_frames(struct debug_info *info)
{
    while (info->frames.count)
        free(info->frames.items[--info->frames.count].path);
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    clear_frames(info);
    free(info->frames.items);
    dwarf_end(info->dwarf);
    elf_file_close(&info->file);
    for (size_t i = 0; i < info->unpacked_sections.count; i++)
        free(info->unpacked_sections.items[i]);
    free(info->unpacked_sections.items);
    free(info);
}

struct timespec debug_info_time(const struct debug_info *info)
{
    return info->file.status.st_mtim;
}

static bool covers(Dwarf_Die *entry, uint64_t address)
{
    return entry->addr && dwarf_haspc(entry, address) > 0;
}

/* dwarf_addrdie() would need .debug_aranges, which clang does not write. */
static bool find_unit(struct debug_info *info, uint64_t address)
{
    Dwarf_CU *unit = NULL;
    while (!covers(&info->unit, address))
        if (dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &info->unit, NULL) != 0)
            return false;
    return true;
}

/* Finds a child that covers `address`, also within namespaces and classes, which have no address range. */
static bool find_child(Dwarf_Die *parent, uint64_t address, unsigned depth, Dwarf_Die *found)
{
    Dwarf_Die child;
    for (int status = dwarf_child(parent, &child); status == 0; status = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (covers(&child, address)) {
            *found = child;
            return true;
        }
        bool may_hold_code =
            tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type;
        if (may_hold_code && depth < DEEPEST_SCOPE && find_child(&child, address, depth + 1, found))
            return true;
    }
    return false;
}

static void push_frame(struct debug_info *info, Dwarf_Die *function)
{
    const char *name = function ? dwarf_diename(function) : NULL;
    *ARRAY_PUSH(info->frames) = (struct source_frame){.function = name ? name : ""};
}

static void place_last_frame(struct debug_info *info, const char *path, uint64_t line)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&info->unit, DW_AT_comp_dir, &attribute));
    struct source_frame *frame = &info->frames.items[info->frames.count - 1];
    bool relative = path && path[0] != '/' && folder && folder[0] == '/';
    frame->path = relative ? format_text("%s/%s", folder, path) : copy_text(path ? path : "");
    frame->line = (uint32_t)line;
}

static void place_at_call(struct debug_info *info, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files = NULL;
    Dwarf_Word file = 0, line = 0;
    bool known = dwarf_getsrcfiles(&info->unit, &files, NULL) == 0 &&
                 dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) == 0 &&
                 dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) == 0;
    place_last_frame(info, known ? dwarf_filesrc(files, file, NULL, NULL) : NULL, line);
}

static void push_scopes(struct debug_info *info, uint64_t address)
{
    if (!covers(&info->function, address) && !find_child(&info->unit, address, 0, &info->function)) {
        push_frame(info, NULL);
        return;
    }
    Dwarf_Die scope = info->function;
    push_frame(info, &scope);
    for (unsigned depth = 0; depth < DEEPEST_SCOPE && find_child(&scope, address, 0, &scope); depth++) {
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) {
            place_at_call(info, &scope);
            push_frame(info, &scope);
        }
    }
}

size_t debug_info_frames(struct debug_info *info, uint64_t address, const struct source_frame **frames)
{
    clear_frames(info);
    Dwarf_Line *row = find_unit(info, address) ? dwarf_getsrc_die(&info->unit, address) : NULL;
    int line = 0;
    if (row && dwarf_lineno(row, &line) == 0) {
        push_scopes(info, address);
        place_last_frame(info, dwarf_linesrc(row, NULL, NULL), (uint64_t)line);
    }
    *frames = info->frames.items;
    return info->frames.count;
}
