#include "symbolize/core/core_file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbolize/core/arch/thread_note.h"

struct note {
    const uint8_t *bytes;
    size_t size;
};

static const uint8_t *file_bytes(const struct core_file *core, uint64_t offset, uint64_t size)
{
    return offset <= core->size && size <= core->size - offset ? core->bytes + offset : NULL;
}

static bool copy_from_file(const struct core_file *core, uint64_t offset, void *out, size_t size)
{
    const uint8_t *bytes = file_bytes(core, offset, size);
    return bytes && memcpy(out, bytes, size);
}

static bool copy_note(struct note note, void *out, size_t size)
{
    return note.size >= size && memcpy(out, note.bytes, size);
}

static void read_thread(struct core_file *core, struct note note)
{
    struct elf_prstatus status;
    if (!copy_note(note, &status, sizeof status))
        return;
    struct core_thread *thread = ARRAY_PUSH(core->threads);
    thread->tid = status.pr_pid;
    registers_from_thread_note(&status, &thread->registers);
    /* gcore gives the signal that it stopped the process with. */
    if (core->threads.count == 1 && status.pr_cursig != SIGSTOP)
        core->signal = status.pr_cursig;
}

static void read_process(struct core_file *core, struct note note)
{
    struct elf_prpsinfo process;
    if (!copy_note(note, &process, sizeof process))
        return;
    core->pid = process.pr_pid;
    size_t length = strnlen(process.pr_psargs, sizeof core->command - 1);
    while (length && process.pr_psargs[length - 1] == ' ')
        length--;
    memcpy(core->command, process.pr_psargs, length);
}

static void read_signal(struct core_file *core, struct note note)
{
    siginfo_t info;
    if (core->threads.count > 1 || !copy_note(note, &info, sizeof info))
        return;
    bool is_fault = info.si_signo == SIGSEGV || info.si_signo == SIGBUS || info.si_signo == SIGILL;
    core->has_fault_address = is_fault && info.si_code > 0 && info.si_code != SI_KERNEL;
    core->fault_address = (vm_address)info.si_addr;
}

static void read_auxiliary_vector(struct core_file *core, struct note note)
{
    Elf64_auxv_t entry;
    for (; copy_note(note, &entry, sizeof entry); note.bytes += sizeof entry, note.size -= sizeof entry) {
        if (entry.a_type == AT_ENTRY)
            core->entry_point = entry.a_un.a_val;
        else if (entry.a_type == AT_EXECFN)
            core->program_name = entry.a_un.a_val;
        else if (entry.a_type == AT_SYSINFO_EHDR)
            core->vdso = entry.a_un.a_val;
    }
}

/* NT_FILE: a count and a page size; the start, end and page offset of each mapping; then their paths. */
static void read_mappings(struct core_file *core, struct note note)
{
    struct {
        uint64_t count, unit;
    } header;
    struct {
        uint64_t start, end, offset;
    } row;
    if (!copy_note(note, &header, sizeof header) || header.count > (note.size - sizeof header) / sizeof row)
        return;
    const uint8_t *path = note.bytes + sizeof header + header.count * sizeof row;
    for (uint64_t i = 0; i < header.count; i++) {
        const uint8_t *end = memchr(path, '\0', note.size - (size_t)(path - note.bytes));
        if (!end)
            return;
        memcpy(&row, note.bytes + sizeof header + i * sizeof row, sizeof row);
        if (row.start < row.end)
            *ARRAY_PUSH(core->mappings) =
                (struct core_mapping){row.start, row.end, row.offset * header.unit, (const char *)path};
        path = end + 1;
    }
}

static uint64_t note_aligned(uint32_t size)
{
    return (size + UINT64_C(3)) & ~UINT64_C(3);
}

static void read_notes(struct core_file *core, uint64_t offset, uint64_t end)
{
    static const char owner[] = "CORE";
    Elf64_Nhdr header;
    while (offset < end && copy_from_file(core, offset, &header, sizeof header)) {
        const uint8_t *name = file_bytes(core, offset + sizeof header, sizeof owner);
        offset += sizeof header + note_aligned(header.n_namesz);
        struct note note = {file_bytes(core, offset, header.n_descsz), header.n_descsz};
        offset += note_aligned(header.n_descsz);
        if (!note.bytes || !name || memcmp(name, owner, sizeof owner) != 0)
            continue;
        if (header.n_type == NT_PRSTATUS)
            read_thread(core, note);
        else if (header.n_type == NT_PRPSINFO)
            read_process(core, note);
        else if (header.n_type == NT_SIGINFO)
            read_signal(core, note);
        else if (header.n_type == NT_AUXV)
            read_auxiliary_vector(core, note);
        else if (header.n_type == NT_FILE)
            read_mappings(core, note);
    }
}

/* With PN_XNUM the real count is in a section header at the end of the file, which truncation removes first.
 * So take the program headers to end where the first segment's data begins. */
static void read_segments(struct core_file *core, const Elf64_Ehdr *header)
{
    uint64_t end =
        header->e_phnum == PN_XNUM ? core->size : header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr);
    core->whole_size = end;
    bool has_notes = false;
    Elf64_Phdr segment;
    for (uint64_t at = header->e_phoff;
         at + sizeof segment <= end && copy_from_file(core, at, &segment, sizeof segment);
         at += sizeof segment) {
        uint64_t file_end;
        if (__builtin_add_overflow(segment.p_offset, segment.p_filesz, &file_end))
            continue;
        if (segment.p_filesz && segment.p_offset > at && segment.p_offset < end)
            end = segment.p_offset;
        if (segment.p_filesz && file_end > core->whole_size)
            core->whole_size = file_end;
        if (segment.p_type == PT_NOTE && !has_notes) {
            read_notes(core, segment.p_offset, file_end);
            has_notes = true;
        } else if (segment.p_type == PT_LOAD && segment.p_vaddr + segment.p_memsz > segment.p_vaddr &&
                   segment.p_filesz <= segment.p_memsz) {
            *ARRAY_PUSH(core->segments) =
                (struct core_segment){segment.p_vaddr, segment.p_vaddr + segment.p_memsz, segment.p_offset,
                                      segment.p_filesz, segment.p_flags & PF_W};
        }
    }
}

/* Segments and mappings both begin with their start and their end. */
static int compare_starts(const void *a, const void *b)
{
    vm_address first = *(const vm_address *)a, second = *(const vm_address *)b;
    return (first > second) - (first < second);
}

static int compare_with_range(const void *key, const void *item)
{
    const vm_address *address = key, *range = item;
    return (*address >= range[1]) - (*address < range[0]);
}

static const char *unpacking_command(const struct core_file *core)
{
    static const struct {
        const char *magic, *command;
    } formats[] = {{"\x28\xb5\x2f\xfd", "zstd -d"},
                   {"\x04\x22\x4d\x18", "lz4 -d"},
                   {"\3757zXZ", "xz -d"},
                   {"\x1f\x8b", "gunzip"},
                   {"ProblemType:", "apport-unpack"}};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t size = strlen(formats[i].magic);
        if (core->size >= size && memcmp(core->bytes, formats[i].magic, size) == 0)
            return formats[i].command;
    }
    return NULL;
}

static char *parse(struct core_file *core, const char *path)
{
    if (unpacking_command(core))
        return format_text("%s is packed: unpack it with '%s' first", path, unpacking_command(core));
    Elf64_Ehdr header;
    if (!copy_from_file(core, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_type != ET_CORE)
        return format_text("%s is not a core file: give one that the kernel or gcore wrote", path);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != core_machine)
        return format_text(
            "%s is the core of another kind of processor, or of a 32-bit program: read it with "
            "an ljprof for that processor",
            path);
    read_segments(core, &header);
    if (!core->segments.count)
        return format_text("%s is cut off or damaged before any memory: take another core, after 'ulimit -c "
                           "unlimited'",
                           path);
    qsort(core->segments.items, core->segments.count, sizeof *core->segments.items, compare_starts);
    if (core->mappings.count)
        qsort(core->mappings.items, core->mappings.count, sizeof *core->mappings.items, compare_starts);
    return NULL;
}

static char *map_file(struct core_file *core, int descriptor, const char *path)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return format_text("%s is not a regular file: save the core to one first", path);
    if (!status.st_size)
        return format_text("%s is empty: check the free space and 'ulimit -c', and take another core", path);
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return format_text("cannot map %s: %s", path, strerror(errno));
    core->bytes = bytes;
    core->size = (uint64_t)status.st_size;
    return NULL;
}

char *core_file_open(struct core_file *core, const char *path)
{
    *core = (struct core_file){0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return format_text("cannot open %s: %s", path, strerror(errno));
    char *error = map_file(core, descriptor, path);
    close(descriptor);
    return error ? error : parse(core, path);
}

void core_file_close(struct core_file *core)
{
    if (core->bytes)
        munmap((void *)core->bytes, core->size);
    free(core->segments.items);
    free(core->mappings.items);
    free(core->threads.items);
}

const struct core_segment *core_segment_at(const struct core_file *core, vm_address address)
{
    return bsearch(&address, core->segments.items, core->segments.count, sizeof *core->segments.items,
                   compare_with_range);
}

const struct core_mapping *core_mapping_at(const struct core_file *core, vm_address address)
{
    return core->mappings.count ? bsearch(&address, core->mappings.items, core->mappings.count,
                                          sizeof *core->mappings.items, compare_with_range)
                                : NULL;
}

const uint8_t *core_bytes(const struct core_file *core, vm_address address, size_t size)
{
    const struct core_segment *segment = core_segment_at(core, address);
    uint64_t offset = segment ? address - segment->start : 0;
    return segment && offset < segment->dumped_size && size <= segment->dumped_size - offset
               ? file_bytes(core, segment->offset + offset, size)
               : NULL;
}
