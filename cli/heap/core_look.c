#include "cli/heap/core_look.h"

#include "symbolize/core/core_access.h"

/* A core has zeroes for the pages that the process only reserved. */
static uint64_t used_bytes(const struct core_file *core)
{
    static const uint8_t zeroes[READER_PAGE_SIZE];
    uint64_t used = 0, budget = core->size;
    for (size_t i = 0; i < core->segments.count; i++) {
        const struct core_segment *segment = &core->segments.items[i];
        for (uint64_t at = 0; segment->is_writable && at < segment->dumped_size && budget >= sizeof zeroes;
             at += sizeof zeroes, budget -= sizeof zeroes) {
            const uint8_t *page = core_bytes(core, segment->start + at, sizeof zeroes);
            if (!page)
                break;
            used += memcmp(page, zeroes, sizeof zeroes) != 0 ? sizeof zeroes : 0;
        }
    }
    return used;
}

static char *look_at_open_core(struct look *look, struct core_target *core, const char *path)
{
    found_vm_list vms = {0};
    core_target_find_vms(core, &vms);
    char *error = keep_readable_vms(&core->remote, &vms, path);
    if (!error) {
        struct heap_sources *sources = allocate(1, sizeof *sources);
        sources->target = core_access(core);
        look->pid = core->file.pid;
        look->command = copy_text(core->file.command);
        look->private_bytes = used_bytes(&core->file);
        for (size_t i = 0; i < core->file.threads.count; i++)
            look_add_thread(look, &core->reader, &core->file.threads.items[i].registers);
        look_at_vms(look, &core->remote, &vms, &core->reader, core->file.size, sources);
        heap_sources_deinit(sources);
        free(sources);
    }
    free(vms.items);
    return error;
}

char *look_at_core(struct look *look, struct build_catalog *builds, const char *path,
                   struct core_search search)
{
    struct core_target *core = allocate(1, sizeof *core);
    char *error = core_target_open(core, path, search);
    if (!error) {
        remote_target_find_builds(&core->remote, builds);
        error = look_at_open_core(look, core, path);
    }
    for (size_t i = 0; i < core->warnings.count; i++)
        *ARRAY_PUSH(look->warnings) = copy_text(core->warnings.items[i]);
    core_target_close(core);
    free(core);
    return error;
}
