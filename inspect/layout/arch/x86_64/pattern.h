/* Finds instruction sequences in machine code.
 *
 * A pattern is a list of two-character words with one blank between them:
 *   4C   this byte (a pattern starts with one)
 *   ..   any byte
 *   **   any four bytes
 *   #1   a signed byte: the operand that is wanted
 *   #4   the same, of four bytes */
#pragma once

#include "inspect/layout/search.h"

/* Finds the next match, and moves the start of `code` past its first byte. */
bool pattern_next(struct span *code, const char *pattern, int32_t *operand);

/* True if there is a match, and all matches have the same operand. */
bool pattern_unanimous(struct span code, const char *pattern, int32_t *operand);
