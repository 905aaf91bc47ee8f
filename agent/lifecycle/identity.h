/* Who this process is, and what it was started with. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

void identity_init(char **words);
void identity_after_fork(void);
/* Fills in the fields that a dormant agent does not need. */
void identity_refresh(void);

/* The path of libljprof.so. */
const char *identity_library_path(void);
/* The value for session.listing_offset. */
size_t identity_listing_offset(void);
bool identity_is_preloaded(void);

/* Prints "ljprof: " and a line on standard error, unless that descriptor has become another file since. */
void identity_complain(const char *text, const char *consequence);
