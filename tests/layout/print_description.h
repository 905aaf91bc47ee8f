#pragma once

#include "contract/vm_description.h"

/* Prints "name = value" lines, as a layout file has them. */
void print_description(const struct vm_description *description);
