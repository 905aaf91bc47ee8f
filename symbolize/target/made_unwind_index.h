/* gcc links a static program with no .eh_frame_hdr. This builds the same table from its .eh_frame. */
#pragma once

#include "inspect/elf/image.h"

/* The rows are NULL if no .eh_frame is found; the caller frees them. */
struct made_unwind_index make_unwind_index(const struct elf_image *image);
