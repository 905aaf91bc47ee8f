#include "inspect/elf/headers.h"

enum {
    MAX_PROGRAM_HEADERS = 64
};

bool elf_find_program_headers(struct reader *reader, vm_address start, struct program_headers *out)
{
    Elf64_Ehdr header;
    if (!reader_copy(reader, start, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    *out = (struct program_headers){
        start + header.e_phoff, header.e_phnum < MAX_PROGRAM_HEADERS ? header.e_phnum : MAX_PROGRAM_HEADERS};
    return true;
}

bool elf_program_header(struct reader *reader, struct program_headers headers, size_t index, Elf64_Phdr *out)
{
    return index < headers.count &&
           reader_copy(reader, headers.address + index * sizeof *out, out, sizeof *out);
}

bool elf_loaded_module(struct reader *reader, vm_address start, struct loaded_module *out)
{
    struct program_headers headers;
    if (!elf_find_program_headers(reader, start, &headers))
        return false;
    *out = (struct loaded_module){.start = start};
    vm_address index = 0;
    Elf64_Phdr segment;
    for (size_t i = 0; elf_program_header(reader, headers, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && !out->end)
            out->bias = start - (segment.p_vaddr - segment.p_offset);
        if (segment.p_type == PT_LOAD)
            out->end = out->bias + segment.p_vaddr + segment.p_memsz;
        if (segment.p_type == PT_GNU_EH_FRAME)
            index = segment.p_vaddr;
    }
    out->eh_frame_header = index ? out->bias + index : 0;
    return out->end > start;
}
