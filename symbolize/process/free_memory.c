#include "symbolize/process/free_memory.h"

#include <stdbool.h>

#include "base/allocate.h"

/* The number after `name` at the start of a line, or `otherwise`. */
static uint64_t number_in(const char *folder, const char *file, const char *name, uint64_t otherwise)
{
    char *path = format_text("%s/%s", folder, file);
    FILE *stream = fopen(path, "re");
    free(path);
    if (!stream)
        return otherwise;
    for (char line[256]; fgets(line, sizeof line, stream);) {
        if (strncmp(line, name, strlen(name)) != 0)
            continue;
        char *end;
        uint64_t number = strtoull(line + strlen(name), &end, 10);
        otherwise = end == line + strlen(name) ? otherwise : number;
        break;
    }
    (void)fclose(stream);
    return otherwise;
}

static const struct cgroup_files {
    const char *controller, *mount, *limit, *usage, *reclaimable;
} versions[] = {
    {"::", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_inactive_file "},
};

/* In a container the path may be one of the host's, and then only the mount's own folder exists. */
static uint64_t free_in_cgroup(const struct cgroup_files *files, const char *path, uint64_t least)
{
    char *folder = format_text("%s%.*s", files->mount, (int)strcspn(path, "\n"), path);
    for (char *end = folder + strlen(folder); end >= folder + strlen(files->mount);
         end = strrchr(folder, '/')) {
        *end = '\0';
        uint64_t limit = number_in(folder, files->limit, "", UINT64_MAX);
        uint64_t usage = number_in(folder, files->usage, "", 0);
        uint64_t reclaimable = number_in(folder, "memory.stat", files->reclaimable, 0);
        usage -= reclaimable < usage ? reclaimable : usage;
        uint64_t left = limit > usage ? limit - usage : 0;
        least = left < least ? left : least;
    }
    free(folder);
    return least;
}

uint64_t free_memory(void)
{
    uint64_t least = number_in("/proc", "meminfo", "MemAvailable:", UINT64_MAX / 1024) * 1024;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return least;
    for (char line[4096]; fgets(line, sizeof line, groups);) {
        for (const struct cgroup_files *files = versions; files < versions + COUNT_OF(versions); files++) {
            const char *found = strstr(line, files->controller);
            if (found)
                least = free_in_cgroup(files, found + strlen(files->controller), least);
        }
    }
    (void)fclose(groups);
    return least;
}

void volunteer_for_oom_killer(void)
{
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (!score)
        return;
    fputs("1000", score);
    (void)fclose(score);
}
