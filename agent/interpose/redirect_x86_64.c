#include "agent/interpose/redirect.h"

#include <link.h>
#include <sys/mman.h>

#include "agent/identity.h"
#include "agent/interpose/next.h"
#include "agent/signal/agent.h"

enum {
    PAGE = 4096
};

#define FUNCTION_ROW(name) (any_function) name,
static const any_function replacements[INTERPOSED_COUNT] = {INTERPOSED(FUNCTION_ROW)};

static _Atomic bool is_needed;
static bool is_begun;

struct imports {
    ElfW(Addr) bias;
    const ElfW(Sym) * symbols;
    const char *names;
    ElfW(Addr) locked_start, locked_end; /* read-only since relocation */
};

/* The loader has added the bias to most modules' entries. */
static const void *dynamic_address(const struct imports *imports, ElfW(Addr) value)
{
    return (const void *)(value < imports->bias ? value + imports->bias : value);
}

static void store(const struct imports *imports, ElfW(Addr) address, any_function function)
{
    any_function volatile *slot = (any_function volatile *)address;
    void *page = (void *)(address / PAGE * PAGE);
    bool locked = address >= imports->locked_start && address < imports->locked_end;
    if (*slot == function || (locked && mprotect(page, PAGE, PROT_READ | PROT_WRITE) != 0))
        return;
    *slot = function;
    if (locked)
        mprotect(page, PAGE, PROT_READ);
}

static void redirect_table(const struct imports *imports, ElfW(Addr) table, size_t size)
{
    const ElfW(Rela) *relocations = dynamic_address(imports, table);
    for (size_t i = 0; table && i < size / sizeof *relocations; i++) {
        uint64_t type = ELF64_R_TYPE(relocations[i].r_info);
        const ElfW(Sym) *symbol = &imports->symbols[ELF64_R_SYM(relocations[i].r_info)];
        if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) || symbol->st_shndx != SHN_UNDEF)
            continue;
        for (size_t function = 0; function < INTERPOSED_COUNT; function++)
            if (strcmp(imports->names + symbol->st_name, interposed_names[function]) == 0)
                store(imports, imports->bias + relocations[i].r_offset, replacements[function]);
    }
}

static void redirect_module(struct imports *imports, const ElfW(Dyn) * dynamic)
{
    ElfW(Addr) values[DT_NUM] = {0};
    for (; dynamic->d_tag != DT_NULL; dynamic++)
        if (dynamic->d_tag > 0 && dynamic->d_tag < DT_NUM)
            values[dynamic->d_tag] = dynamic->d_un.d_ptr;
    if (!values[DT_SYMTAB] || !values[DT_STRTAB])
        return;
    imports->symbols = dynamic_address(imports, values[DT_SYMTAB]);
    imports->names = dynamic_address(imports, values[DT_STRTAB]);
    redirect_table(imports, values[DT_JMPREL], values[DT_PLTRELSZ]);
    redirect_table(imports, values[DT_RELA], values[DT_RELASZ]);
}

struct progress {
    size_t position, done;
    unsigned long long unloads;
};

static int visit_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct progress *progress = argument;
    if (info->dlpi_subs != progress->unloads)
        *progress = (struct progress){.unloads = info->dlpi_subs};
    if (progress->position++ < progress->done)
        return 0;
    struct imports imports = {.bias = info->dlpi_addr};
    ElfW(Addr) dynamic = 0;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        ElfW(Addr) start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC) {
            dynamic = start;
        } else if (segment->p_type == PT_GNU_RELRO) {
            imports.locked_start = start / PAGE * PAGE;
            imports.locked_end = (start + segment->p_memsz) / PAGE * PAGE;
        }
    }
    struct loaded_module relocated;
    if (dynamic && !find_module_in_self(&agent.view, dynamic, &relocated))
        return 1; /* another thread is still loading it, and will call again */
    if (dynamic)
        redirect_module(&imports, (const ElfW(Dyn) *)dynamic);
    progress->done = progress->position;
    return 0;
}

void redirect_prepare(void)
{
    if (is_needed ||
        (any_function)(uintptr_t)dlsym(RTLD_DEFAULT, "pthread_create") == (any_function)pthread_create ||
        identity_is_preloaded())
        return;
    /* Once this library is global, those loaded later find its __gmon_start__. */
    dlopen(identity_library_path(), RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    is_needed = true;
}

void redirect_all_modules(void)
{
    is_begun = is_needed;
    redirect_new_modules();
}

void redirect_new_modules(void)
{
    static struct progress progress;
    progress.position = 0;
    if (is_begun)
        dl_iterate_phdr(visit_module, &progress);
}
