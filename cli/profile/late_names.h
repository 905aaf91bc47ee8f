/* Names the native frames that the recording machine had no symbols for. */
#pragma once

#include "cli/capture/catalog.h"
#include "symbolize/native/module.h"

/* Returns how many frames got a name. */
size_t name_frames_late(struct catalog *catalog, struct debug_folders *folders);

/* `folders` may be NULL. */
struct native_module *open_captured_module(const struct capture_module *record,
                                           struct debug_folders *folders);
