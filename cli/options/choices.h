/* Lists of words, as "cpu|wall|alloc". */
#pragma once

#include <stddef.h>

/* Returns -1 if the `size` bytes of `value` are not a choice. */
int choice_index(const char *choices, const char *value, size_t size);

/* A bit for each of `values`, which have commas between. Returns 0 if any of them is not a choice. */
unsigned choice_bits(const char *choices, const char *values);
