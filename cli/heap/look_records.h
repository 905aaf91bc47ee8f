/* Writes a look into a capture. */
#pragma once

#include "cli/capture/writer.h"
#include "cli/heap/look.h"

/* `serial` tells apart VMs that had the same address, one after the other. */
void write_look(struct capture_writer *writer, const struct look *look, uint64_t time, uint64_t serial);
