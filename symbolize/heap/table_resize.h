/* Recovers from a stop in the middle of a table's resize. The table already has its new hash part, and only
 * the resizing thread still points to the old one. Without that, most entries would look like garbage. */
#pragma once

#include "symbolize/heap/census.h"

/* Sets the heap's `resize` if the bytes that the census missed are such a part, and counts them. */
void find_table_resize(struct heap_census *census);
