#include "symbolize/process/process_access.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbolize/process/process_memory.h"
#include "symbolize/process/procfs.h"

static pid_t pid_of(const struct target_access *access)
{
    return (pid_t)access->id;
}

static struct reader *open_memory(const struct target_access *access, size_t page_limit)
{
    struct process_memory *memory = allocate(1, sizeof *memory);
    process_memory_init(memory, pid_of(access));
    memory->page_limit = page_limit;
    return &memory->reader;
}

static void close_memory(struct reader *reader)
{
    struct process_memory *memory = (void *)((char *)reader - offsetof(struct process_memory, reader));
    process_memory_deinit(memory);
    free(memory);
}

static int open_root(const struct target_access *access)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/root", pid_of(access));
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* map_files needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. exe does not. */
static int open_mapping(pid_t pid, const struct mapping *mapping)
{
    char path[80];
    (void)snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
                   mapping->end);
    int descriptor = target_open_file(NULL, path);
    if (descriptor >= 0)
        return descriptor;
    char *program = process_link(pid, "exe");
    bool is_program = program && strcmp(program, mapping->name) == 0;
    free(program);
    (void)snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return is_program ? target_open_file(NULL, path) : -1;
}

static struct mapped_file find_mapped_file(const struct target_access *access, vm_address address)
{
    struct mapping_reader reader;
    struct mapping mapping = {0};
    mapping_reader_init(&reader, pid_of(access));
    while (mapping.end <= address && mapping_reader_next(&reader, &mapping))
        continue;
    struct mapped_file file = {.descriptor = -1};
    if (address >= mapping.start && address < mapping.end && *mapping.name == '/') {
        file.path = copy_text(mapping.name);
        file.inode = mapping.inode;
        file.is_deleted = cut_deleted_mark(file.path);
        file.descriptor = open_mapping(pid_of(access), &mapping);
    }
    mapping_reader_deinit(&reader);
    return file;
}

static char *directory(const struct target_access *access)
{
    return process_link(pid_of(access), "cwd");
}

static char *executable(const struct target_access *access)
{
    return process_link(pid_of(access), "exe");
}

static FILE *open_arguments(const struct target_access *access)
{
    return process_file_open(pid_of(access), "cmdline");
}

struct target_access process_access(pid_t pid)
{
    static const struct target_methods methods = {open_memory, close_memory, open_root,     find_mapped_file,
                                                  directory,   executable,   open_arguments};
    return (struct target_access){.methods = &methods, .id = (uint64_t)pid};
}
