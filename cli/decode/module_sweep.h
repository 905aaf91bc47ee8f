/* Keeps the recorder from growing under a host that loads new libraries without end. */
#pragma once

#include "cli/decode/state.h"

/* If there are many, closes the modules that no stream has in a slot. */
void modules_sweep_if_crowded(struct decoder *decoder);
