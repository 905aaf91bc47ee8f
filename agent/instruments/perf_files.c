#include "agent/instruments/perf_files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/instruments/emit.h"
#include "agent/instruments/spin_lock.h"
#include "base/thread_id.h"
#include "inspect/arch/registers.h"

enum {
    JITDUMP_MAGIC = 0x4a695444,
    JITDUMP_VERSION = 1,
    JITDUMP_CODE_LOAD = 0
};

struct jitdump_header {
    uint32_t magic, version, size, machine, reserved, pid;
    uint64_t time, flags;
};

/* The name, its NUL and the code follow. */
struct jitdump_code_load {
    uint32_t kind, size;
    uint64_t time;
    uint32_t pid, tid;
    uint64_t virtual_address, code_address, code_size, index;
};

struct perf_file {
    bool is_begun, has_failed;
    char path[512];
};

static struct perf_file map, dump;
static uint64_t dumped_count;
static struct spin_lock lock;

static void fail(struct perf_file *file, const char *cause)
{
    if (!file->has_failed)
        emit_warning("%s cannot be written (%s), so perf will not name all traces", file->path, cause);
    file->has_failed = true;
}

/* Anyone can plant a file at this predictable path, so accept only this user's regular file with one link. */
static int open_file(struct perf_file *file)
{
    int flags = O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int descriptor = open(file->path, flags, S_IRUSR | S_IWUSR);
    struct stat status;
    if (descriptor < 0) {
        fail(file, strerror(errno));
        return -1;
    }
    if (fstat(descriptor, &status) || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
        status.st_nlink != 1 || (!file->is_begun && ftruncate(descriptor, 0))) {
        fail(file, "it is not a plain file of this user's");
        close(descriptor);
        return -1;
    }
    return descriptor;
}

static void append(struct perf_file *file, int descriptor, const struct iovec *parts, int count)
{
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;
    /* Past the limit, a write would send the host SIGXFSZ. */
    struct rlimit limit;
    off_t end = lseek(descriptor, 0, SEEK_END);
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)end + size > limit.rlim_cur)
        fail(file, strerror(EFBIG));
    else if (writev(descriptor, parts, count) != (ssize_t)size)
        fail(file, ftruncate(descriptor, end) ? strerror(errno) : "the disk is full");
}

void perf_map_add(const void *code, uint32_t size, const char *name)
{
    char place[48];
    int length = snprintf(place, sizeof place, "%lx %x ", (unsigned long)code, size);
    struct iovec line[] = {{place, (size_t)length}, {(void *)name, strlen(name)}, {"\n", 1}};
    spin_lock_acquire(&lock);
    if (!map.is_begun)
        snprintf(map.path, sizeof map.path, "/tmp/perf-%d.map", getpid());
    int descriptor = open_file(&map);
    if (descriptor >= 0) {
        map.is_begun = true;
        append(&map, descriptor, line, 3);
        close(descriptor);
    }
    spin_lock_release(&lock);
}

/* perf finds the file through this executable mapping, which is never accessed. It stays mapped, because perf
 * may attach later. */
static void begin_dump(int descriptor)
{
    struct jitdump_header header = {.magic = JITDUMP_MAGIC,
                                    .version = JITDUMP_VERSION,
                                    .size = sizeof header,
                                    .machine = ELF_MACHINE,
                                    .pid = (uint32_t)getpid(),
                                    .time = monotonic_now()};
    append(&dump, descriptor, &(struct iovec){&header, sizeof header}, 1);
    void *marker = mmap(NULL, sizeof header, PROT_READ | PROT_EXEC, MAP_PRIVATE, descriptor, 0);
    if (marker == MAP_FAILED)
        fail(&dump, "its folder allows no executable mapping; set JITDUMPDIR to another");
    else
        madvise(marker, sizeof header, MADV_DONTFORK);
    dump.is_begun = true;
}

void jitdump_add(const void *code, uint32_t size, const char *name)
{
    spin_lock_acquire(&lock);
    if (!dump.is_begun) {
        const char *folder = secure_getenv("JITDUMPDIR");
        snprintf(dump.path, sizeof dump.path, "%s/jit-%d.dump", folder && *folder ? folder : "/tmp",
                 getpid());
    }
    int descriptor = open_file(&dump);
    if (descriptor >= 0) {
        if (!dump.is_begun)
            begin_dump(descriptor);
        size_t name_size = strlen(name) + 1;
        struct jitdump_code_load load = {.kind = JITDUMP_CODE_LOAD,
                                         .size = (uint32_t)(sizeof load + name_size + size),
                                         .time = monotonic_now(),
                                         .pid = (uint32_t)getpid(),
                                         .tid = (uint32_t)own_thread_id(),
                                         .virtual_address = (uintptr_t)code,
                                         .code_address = (uintptr_t)code,
                                         .code_size = size,
                                         .index = dumped_count++};
        struct iovec record[] = {{&load, sizeof load}, {(void *)name, name_size}, {(void *)code, size}};
        append(&dump, descriptor, record, 3);
        close(descriptor);
    }
    spin_lock_release(&lock);
}

void perf_files_after_fork(void)
{
    map.is_begun = map.has_failed = dump.is_begun = dump.has_failed = false;
    spin_lock_release(&lock);
}
