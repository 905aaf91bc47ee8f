/* What Debian's libgcc_eh.a expects of glibc, for a musl program. It finds unwind tables by _dl_find_object.
 */
#include <link.h>
#include <pthread.h>
#include <stdint.h>

/* libgcc takes its locks only if this name of glibc's exists, and refers to the functions for that weakly. */
__attribute__((visibility("hidden"))) int (*const locking[])(pthread_mutex_t *) __asm__(
    "__pthread_key_create") = {pthread_mutex_lock, pthread_mutex_unlock};
__attribute__((visibility("hidden"))) int (*const run_once)(pthread_once_t *, void (*)(void)) = pthread_once;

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
