/* Decides when to search which heap for names, and keeps that to a small share of the recorder's time. */
#pragma once

#include "cli/decode/state.h"

/* Searches one VM, if that is due. */
void heap_naming_step(struct decoder *decoder);

/* Searches each VM that has names which were never looked for. */
void heap_naming_finish(struct decoder *decoder);

/* For a process that may be about to end: searches now for what has never been searched for. */
void heap_naming_last_chance(struct decoder *decoder, uint64_t target);
