/* An open ELF file. It is read, never mapped: a file that shrinks must not send us SIGBUS. */
#pragma once

#include "symbolize/native/identity.h"
#include "symbolize/target/access.h"

#include <gelf.h>
#include <stdbool.h>
#include <sys/stat.h>

enum {
    /* A sparse file can be any size at no cost, so no larger table is read. */
    ELF_MAX_PART_SIZE = 1 << 30
};

/* Closed when zeroed. */
struct elf_file {
    Elf *elf;
    int descriptor;
    void *image; /* of a file in memory, which has no descriptor */
    struct stat status;
};

/* These leave `file` closed and return false, unless they find a 64-bit ELF file. `target` is as for
 * target_open_file(). The file takes ownership of what it adopts. */
bool elf_file_open(struct elf_file *file, const struct target_access *target, const char *path);
bool elf_file_adopt(struct elf_file *file, int descriptor); /* takes -1 too */
bool elf_file_adopt_image(struct elf_file *file, void *image, size_t size);
bool elf_file_open_vdso(struct elf_file *file);
void elf_file_close(struct elf_file *file);

/* Sets that part of the identity, if the file has a build id. */
void elf_file_read_build_id(const struct elf_file *file, struct module_identity *identity);
bool elf_file_has_identity(const struct elf_file *file, const struct module_identity *identity);
bool elf_file_has_build_id(const struct elf_file *file, const struct module_identity *identity);
/* Whether the file was written since it was opened. If so, what was read from it is invalid. */
bool elf_file_changed(const struct elf_file *file);

/* ELF's number for its processor, or EM_NONE if it is closed. */
uint32_t elf_file_machine(const struct elf_file *file);
/* The bytes loaded at `address`, or NULL. Valid until the file is closed. */
const uint8_t *elf_file_bytes(const struct elf_file *file, uint64_t address, size_t size);
bool elf_file_segment(const struct elf_file *file, uint32_t type, GElf_Phdr *segment);
/* NULL if there is no such section, or it has no content. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* The content of a section, or NULL if that is NULL, empty or too large. */
Elf_Data *elf_file_data(Elf_Scn *section);
