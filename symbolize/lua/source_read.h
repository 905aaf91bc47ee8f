/* Reads source by a path that may lead into a zip archive, as in "game.love/lib/map.lua". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A number that changes whenever what `path` holds may have. 0 if there is no such regular file or archive.
 */
uint64_t source_version(const char *path);

/* Returns the content, followed by a NUL; the caller frees it. Returns NULL and sets errno if it cannot, to
 * EFBIG for more than `most` bytes and to EINVAL for what is no regular file. */
char *source_read(const char *path, size_t most, size_t *size);

/* True for a program with an archive appended to it too. */
bool is_zip_archive(const char *path);
