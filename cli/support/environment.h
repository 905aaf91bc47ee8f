/* Variables that other programs share. An empty one counts as not set. */
#pragma once

#include <stdlib.h>

/* NULL if it is not set. */
static inline const char *environment_value(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static inline const char *temporary_folder(void)
{
    const char *folder = environment_value("TMPDIR");
    return folder ? folder : "/tmp";
}
