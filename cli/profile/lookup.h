/* Finds frames by the name that a user typed. */
#pragma once

#include "cli/profile/functions.h"

/* Returns an array by frame, which the caller frees: true for the sampled frames that `name` fits best. From
 * the best fit down, it is a whole label, a name, a name's last part ("parse" for "M.parse"), a place
 * ("json.lua:42") where a function starts, one inside it, or any part of a label. If none fits, it prints the
 * error and returns NULL. */
bool *find_frames(const struct profile *profile, const struct function_weights *weights, const char *name);

/* A frame's name, for output that omits its file and line. An ambiguous name, such as `_M.get`, gets its
 * module or its file. The caller frees it. */
char *name_without_place(const struct profile *profile, const char *label);
