#include "agent/lifecycle/proc_status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool proc_status_read(const char *path, const char *name, uint64_t *out)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    size_t length = strlen(name);
    char line[128];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, name, length) == 0 && line[length] == ':';
    (void)fclose(file);
    if (found)
        *out = strtoull(line + length + 1, NULL, 16);
    return found;
}
