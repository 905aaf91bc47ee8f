#include "cli/recorder/wall/remote_view.h"

#include <elf.h>
#include <stdlib.h>

#include "symbolize/process/procfs.h"

enum {
    MAX_SEGMENTS = 64
};

static bool find_module(const struct process_view *process, vm_address address, struct loaded_module *out)
{
    const struct remote_view *remote = process->context;
    for (size_t i = 0; i < remote->modules.count; i++) {
        *out = remote->modules.items[i];
        if (address >= out->start && address < out->end)
            return true;
    }
    return false;
}

/* Returns false unless the loader has mapped an ELF file from `start` on. */
static bool read_module(struct remote_memory *memory, vm_address start, struct loaded_module *out)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (!remote_copy(memory, start, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_phnum > MAX_SEGMENTS ||
        !remote_copy(memory, start + header.e_phoff, segments, header.e_phnum * sizeof *segments))
        return false;
    *out = (struct loaded_module){.start = start};
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type == PT_LOAD && !out->end)
            out->bias = start - (segment->p_vaddr - segment->p_offset);
        if (segment->p_type == PT_LOAD)
            out->end = out->bias + segment->p_vaddr + segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME)
            out->eh_frame_header = out->bias + segment->p_vaddr;
    }
    return out->end != 0;
}

static void forget_modules(struct remote_view *remote)
{
    while (remote->modules.count)
        free((char *)remote->modules.items[--remote->modules.count].path);
}

static void add_module(struct remote_view *remote, const struct mapping *mapping)
{
    bool is_vdso = strcmp(mapping->name, "[vdso]") == 0;
    struct loaded_module module;
    /* A device's mapping may act on being read. */
    if (mapping->offset || (*mapping->name != '/' && !is_vdso) || !mapping->is_private ||
        !read_module(&remote->memory, mapping->start, &module))
        return;
    module.path = copy_text(is_vdso ? "linux-vdso.so.1" : mapping->name);
    *ARRAY_PUSH(remote->modules) = module;
}

static void list_modules(struct remote_view *remote)
{
    forget_modules(remote);
    struct mapping_reader reader;
    mapping_reader_init(&reader, remote->memory.pid);
    for (struct mapping mapping; mapping_reader_next(&reader, &mapping);)
        add_module(remote, &mapping);
    mapping_reader_deinit(&reader);
    remote->view.module_generation++;
}

/* The walker checks all that a layout and a map lead it to, so the host's copies need no trust. */
static void follow_build(struct remote_view *remote, int index, const struct vm_build *theirs)
{
    struct vm_build *ours = &remote->view.builds[index];
    struct remote_build *tables = &remote->builds[index];
    if (ours->interpreter_start == theirs->interpreter_start && ours->map &&
        tables->is_own_map == !!theirs->map)
        return;
    *ours = (struct vm_build){.layout = &tables->layout,
                              .module_start = theirs->module_start,
                              .module_end = theirs->module_end,
                              .session_index = theirs->session_index};
    tables->is_own_map = theirs->map;
    if (remote_copy(&remote->memory, theirs->map ? (vm_address)theirs->map : theirs->shared_map, &tables->map,
                    sizeof tables->map))
        ours->map = &tables->map;
    if (remote_copy(&remote->memory, (vm_address)theirs->layout, &tables->layout, sizeof tables->layout))
        ours->interpreter_start = theirs->interpreter_start;
}

bool remote_view_update(struct remote_view *remote)
{
    enum {
        FIRST = offsetof(struct process_view, module_generation)
    };
    struct process_view theirs;
    remote_memory_deinit(&remote->memory);
    if (!remote_copy(&remote->memory, remote->agent_view + FIRST, (char *)&theirs + FIRST,
                     sizeof theirs - FIRST))
        return false;
    if (!remote->modules.count || theirs.module_generation != remote->agent_generation)
        list_modules(remote);
    remote->agent_generation = theirs.module_generation;
    for (int index = 0; index < PROCESS_MAX_VM_BUILDS; index++)
        follow_build(remote, index, &theirs.builds[index]);
    return true;
}

void remote_view_init(struct remote_view *remote, pid_t pid, vm_address agent_view)
{
    remote->memory.pid = pid;
    remote->agent_view = agent_view;
    remote->view.find_module = find_module;
    remote->view.context = remote;
}

void remote_view_deinit(struct remote_view *remote)
{
    forget_modules(remote);
    free(remote->modules.items);
    remote_memory_deinit(&remote->memory);
}
