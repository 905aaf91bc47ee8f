/* Decides when to search which heap for names, and keeps that to a small share of the recorder's time. */
#pragma once

#include "cli/decode/state.h"

/* Searches one VM, if that is due. */
void heap_naming_step(struct decoder *decoder);
