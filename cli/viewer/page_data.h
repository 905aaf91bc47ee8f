/* A profile as the page reads it. page/profile.js describes every member. */
#pragma once

#include "cli/profile/profile.h"

#include <jansson.h>

json_t *page_data(struct profile *profile);

/* Its parts, each of which adds its members to `page`. */
void page_add_functions(json_t *page, const struct profile *profile);
void page_add_columns(json_t *page, struct profile *profile);
void page_add_moments(json_t *page, struct profile *profile);
