/* A dump as text to paste into a bug report: no line is cut or wrapped. */
#pragma once

#include <jansson.h>

#include "cli/terminal/screen.h"

void print_dump(const struct screen *screen, const json_t *dump);
