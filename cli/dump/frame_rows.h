/* Gives a dump's stacks their named frames. */
#pragma once

#include "cli/dump/dump.h"
#include "cli/profile/profile.h"

/* Completes the row of each stack that the profile has selected, and adds it to its process. */
void add_frame_rows(struct dump *dump, struct profile *profile);
