/* Recovers from a stop in the middle of a table's resize. The table has its new hash part by then, and only
 * the thread that moves the entries knows the old one. Without it, most of them would pass for garbage. */
#pragma once

#include "symbolize/heap/census.h"

/* Sets the heap's `resize` if the bytes that the census missed are such a part, and counts them. */
void find_table_resize(struct heap_census *census);
