/* Parses an ELF core file, the kernel's or gcore's. Nothing in it is trusted, and it may be truncated. */
#pragma once

#include <sys/types.h>

#include "base/allocate.h"
#include "contract/vm_layout.h"
#include "inspect/arch/registers.h"

/* A mapping of the process. Only its first `dumped_size` bytes were meant to be written. */
struct core_segment {
    vm_address start, end;
    uint64_t offset, dumped_size;
    bool is_writable;
};

/* A mapping that had a file behind it. */
struct core_mapping {
    vm_address start, end;
    uint64_t offset;
    const char *path; /* may end in " (deleted)" */
};

struct core_thread {
    pid_t tid;
    struct registers registers;
};

struct core_file {
    const uint8_t *bytes;
    uint64_t size;
    uint64_t whole_size;                 /* more than `size` if the file is truncated */
    ARRAY(struct core_segment) segments; /* by rising address */
    ARRAY(struct core_mapping) mappings; /* the same */
    ARRAY(struct core_thread) threads;   /* the one that got the signal first */
    pid_t pid;
    char command[81];
    int signal;             /* that ended the process, or 0 */
    bool has_fault_address; /* the signal came from a bad access or instruction */
    vm_address fault_address;
    vm_address entry_point, vdso, program_name; /* or 0 */
};

/* Returns NULL on success, or else an error message, which the caller frees. Close the file
 * in either case. */
char *core_file_open(struct core_file *core, const char *path);
void core_file_close(struct core_file *core);

/* These return NULL if there is none at `address`. */
const struct core_segment *core_segment_at(const struct core_file *core, vm_address address);
const struct core_mapping *core_mapping_at(const struct core_file *core, vm_address address);

/* The dumped bytes at `address`, or NULL unless all are in the file. They are not aligned. */
const uint8_t *core_bytes(const struct core_file *core, vm_address address, size_t size);
