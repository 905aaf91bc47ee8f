/* Recognizes the protected call in which LuaJIT reads and parses a chunk. */
#pragma once

#include "inspect/walk/walk.h"

/* `activation` runs C code under protection. If that code is the parser, adds a FRAME_LOAD. */
void add_load_frame(struct walk *walk, const struct activation *activation);
