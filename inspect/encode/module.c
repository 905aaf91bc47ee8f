#include "contract/record_module.h"
#include "inspect/elf/headers.h"
#include "inspect/encode/sample_writer.h"

static void find_build_id(struct reader *reader, vm_address note, vm_address end, struct record_module *out)
{
    Elf64_Nhdr header;
    while (note + sizeof header <= end && reader_copy(reader, note, &header, sizeof header)) {
        vm_address content = note + sizeof header + ((header.n_namesz + UINT64_C(3)) & ~UINT64_C(3));
        if (header.n_type == NT_GNU_BUILD_ID && header.n_namesz == sizeof ELF_NOTE_GNU &&
            header.n_descsz <= sizeof out->build_id &&
            reader_copy(reader, content, out->build_id, header.n_descsz))
            out->build_id_size = (uint8_t)header.n_descsz;
        note = content + ((header.n_descsz + UINT64_C(3)) & ~UINT64_C(3));
    }
}

static void check_unwind_table(struct reader *reader, vm_address table, uint64_t size,
                               struct record_module *out)
{
    uint8_t bytes[MODULE_CHECKED_BYTES];
    uint32_t checked = size < sizeof bytes ? (uint32_t)size : sizeof bytes;
    if (reader_copy(reader, table, bytes, checked)) {
        out->checked_size = checked;
        out->check = module_check(bytes, checked);
    }
}

/* Returns false if no ELF header lies at `start`. */
static bool read_identity(struct reader *reader, vm_address start, struct record_module *out)
{
    struct program_headers headers;
    if (!elf_find_program_headers(reader, start, &headers))
        return false;
    Elf64_Phdr segment;
    for (size_t i = 0; elf_program_header(reader, headers, i, &segment); i++) {
        vm_address address = out->bias + segment.p_vaddr;
        if (segment.p_type == PT_NOTE && segment.p_memsz <= READER_PAGE_SIZE)
            find_build_id(reader, address, address + segment.p_memsz, out);
        else if (segment.p_type == PT_GNU_EH_FRAME)
            check_unwind_table(reader, address, segment.p_memsz, out);
    }
    return true;
}

static bool holds_vm(const struct target *target, const struct loaded_module *module)
{
    for (int i = 0; i < TARGET_MAX_VM_BUILDS; i++)
        if (target->builds[i].interpreter_start - module->start < module->end - module->start)
            return true;
    return false;
}

__attribute__((cold, noinline)) static bool send_module(struct sample_writer *writer,
                                                        const struct loaded_module *module, uint16_t slot)
{
    const struct target *target = writer->walker->target;
    /* The vDSO's name has no slash, and is no path. */
    bool is_relative = module->path[0] != '/' && strchr(module->path, '/') && target->directory[0];
    uint32_t directory = is_relative ? (uint32_t)strlen(target->directory) + 1 : 0;
    uint32_t name = (uint32_t)strnlen(module->path, PATH_MAX);
    uint32_t size = (uint32_t)offsetof(struct record_module, path) + directory + name;
    struct record_module *record = ring_reserve(&writer->ring, size);
    if (!record)
        return false;
    *record = (struct record_module){.bias = module->bias,
                                     .start = module->start,
                                     .end = module->end,
                                     .slot = slot,
                                     .holds_vm = holds_vm(target, module)};
    /* The loader reports an executable with gaps segment by segment, so its header may lie elsewhere. */
    if (!read_identity(&writer->walker->reader, module->start & -(vm_address)READER_PAGE_SIZE, record))
        read_identity(&writer->walker->reader, module->bias, record);
    if (directory) {
        memcpy(record->path, target->directory, directory - 1);
        record->path[directory - 1] = '/';
    }
    memcpy(record->path + directory, module->path, name);
    ring_commit(&writer->ring, RECORD_MODULE, size);
    return true;
}

static bool holds(const struct module_slot *slot, vm_address address)
{
    return address - slot->start < slot->end - slot->start;
}

enum definition_result define_module(struct sample_writer *writer, vm_address address,
                                     struct sample_frame *frame)
{
    uint32_t slot = writer->last_module;
    if (slot >= writer->module_count || !holds(&writer->modules[slot], address))
        for (slot = 0; slot < writer->module_count && !holds(&writer->modules[slot], address);)
            slot++;
    if (slot == writer->module_count) {
        const struct target *target = writer->walker->target;
        struct loaded_module module;
        if (slot == MODULE_SLOTS || !target->find_module(target, address, &module))
            return DEFINITION_FAILED;
        if (!send_module(writer, &module, (uint16_t)slot))
            return DEFINITION_RING_FULL;
        writer->modules[writer->module_count++] = (struct module_slot){module.start, module.end, module.bias};
    }
    writer->last_module = slot;
    frame->slot = (uint16_t)slot;
    frame->position = (uint32_t)(address - writer->modules[slot].bias);
    return address - writer->modules[slot].bias <= UINT32_MAX ? DEFINITION_READY : DEFINITION_FAILED;
}
