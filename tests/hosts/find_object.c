/* Debian's libgcc_eh.a finds unwind tables through glibc's _dl_find_object. This gives a musl program one. */
#include <link.h>
#include <stdint.h>

struct found_object {
    uint64_t flags;
    uintptr_t address, end, map, eh_frame_header;
};

__attribute__((visibility("hidden"))) int find_object(uintptr_t address,
                                                      struct found_object *out) __asm__("_dl_find_object");

static int visit(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct found_object *found = context;
    int holds_address = 0;
    found->eh_frame_header = 0;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        uintptr_t start = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
        if (module->dlpi_phdr[i].p_type == PT_LOAD && found->address - start < module->dlpi_phdr[i].p_memsz)
            holds_address = 1;
        if (module->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME)
            found->eh_frame_header = start;
    }
    return holds_address;
}

int find_object(uintptr_t address, struct found_object *out)
{
    out->address = address;
    return dl_iterate_phdr(visit, out) ? 0 : -1;
}
