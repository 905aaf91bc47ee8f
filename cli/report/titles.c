#include "cli/report/titles.h"

#include <inttypes.h>
#include <stdlib.h>

char *profile_title(const struct profile *profile)
{
    const char *command = *profile_command(profile) ? profile_command(profile) : "profile";
    if (profile->files.count == 1)
        return copy_text(command);
    return format_text("%s (%zu captures)", command, profile->files.count);
}

char *thread_title(const struct profile *profile, capture_id thread)
{
    const struct capture_thread *found = &profile->catalog.threads.items[thread];
    uint32_t pid = profile->catalog.processes.items[found->process].pid;
    if (pid == found->tid)
        return format_text("%s (pid %" PRIu32 ")", found->name, pid);
    return format_text("%s (pid %" PRIu32 ", tid %" PRIu32 ")", found->name, pid, found->tid);
}

char *zone_title(const struct profile *profile, capture_id zone)
{
    const struct capture_zone *zones = profile->catalog.zones.items;
    char *title = copy_text(zone ? zones[zone].name : "");
    for (zone = zones[zone].parent; zone; zone = zones[zone].parent) {
        char *inner = title;
        title = format_text("%s/%s", zones[zone].name, inner);
        free(inner);
    }
    return title;
}
