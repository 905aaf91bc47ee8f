#include "cli/profile/process_bytes.h"

/* A command that closes several VMs is looked at once for each, and is largest at one of those times. */
struct process_bytes process_bytes_of(const struct profile *profile)
{
    const struct catalog *catalog = &profile->catalog;
    struct capture_heap *processes = allocate(catalog->processes.count, sizeof *processes);
    struct process_bytes sum = {0};
    for (size_t i = 0; i < catalog->heaps.count; i++) {
        const struct capture_heap *look = &catalog->heaps.items[i];
        struct capture_heap *process = &processes[look->process];
        process->collector_bytes += look->collector_bytes;
        process->private_bytes =
            look->private_bytes > process->private_bytes ? look->private_bytes : process->private_bytes;
        sum.shared = look->shared_bytes > sum.shared ? look->shared_bytes : sum.shared;
        sum.held_nanoseconds += look->held_nanoseconds;
        sum.copied += look->copied_bytes;
        sum.vm_count += look->vm_count;
        sum.is_known |= look->private_bytes != 0;
    }
    for (const struct capture_heap *process = processes; process < processes + catalog->processes.count;
         process++) {
        sum.lua += process->collector_bytes;
        if (process->private_bytes > process->collector_bytes)
            sum.other += process->private_bytes - process->collector_bytes;
    }
    free(processes);
    return sum;
}
