/* Reads source by a path that may lead into a zip archive, as in "game.love/lib/map.lua". */
#pragma once

#include "symbolize/target/access.h"

struct opened_source {
    int descriptor;
    const char *member; /* the end of the path, inside an archive; else "" */
    uint64_t size;      /* of the file */
    uint64_t version;   /* changes whenever the content may have */
};

/* `target` and errno are as for target_open_file(). `path` must outlive the source. */
bool source_open(struct opened_source *source, const struct target_access *target, const char *path);
void source_close(struct opened_source *source);

/* Returns the content, followed by a NUL; the caller frees it. Returns NULL and sets errno if it cannot, to
 * EFBIG for more than `most` bytes and to EINVAL for anything but a regular file. */
char *source_content(const struct opened_source *source, size_t most, size_t *size);
char *source_read(const char *path, size_t most, size_t *size); /* resolves `path` in our own root */

/* True for a program with an archive appended to it too. */
bool is_zip_archive(const struct opened_source *source);

/* Whether `path`, in our own root, is a folder or a zip archive. If not, errno says why, or is 0
 * for a file. */
bool holds_source(const char *path);
