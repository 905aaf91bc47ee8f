/* The finding on a program that makes a VM for each request, and so loads and compiles its code each time. */
#include "cli/profile/places.h"
#include "cli/report/amounts.h"
#include "cli/report/evidence.h"

enum {
    LEAST_VMS = 20 /* in one process; each lives for less than this part of the recording */
};

struct life {
    uint64_t first, last, sample_count;
};

struct vm_tally {
    const struct profile *profile;
    struct life *lives;  /* by VM */
    bool *is_setting_up; /* by node */
    uint64_t *weights;   /* by process: what a VM that stayed would not cost again */
};

static bool sets_vm_up(const struct profile_frame *frame)
{
    static const char *const functions[] = {"luaL_newstate", "lua_newstate", "luaL_openlibs", "lua_close",
                                            "require"};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (!strcmp(frame->label, functions[i]))
            return true;
    }
    return frame_is_load(frame);
}

static void count_sample(void *context, const struct profile_sample *sample)
{
    struct vm_tally *tally = context;
    struct life *life = &tally->lives[sample->record->vm];
    if (!life->sample_count++ || sample->time < life->first)
        life->first = sample->time;
    if (sample->time > life->last)
        life->last = sample->time;
    if (tally->is_setting_up[sample->node] || state_is_compiling(sample->record->state))
        tally->weights[tally->profile->catalog.threads.items[sample->record->thread].process] +=
            sample->weight;
}

static void report_short_lives(struct evidence *evidence, const struct vm_tally *tally)
{
    const struct profile *profile = evidence->profile;
    const struct catalog *catalog = &profile->catalog;
    struct life *sums = allocate(catalog->processes.count, sizeof *sums);
    size_t *counts = allocate(catalog->processes.count, sizeof *counts);
    for (size_t vm = 1; vm < catalog->vms.count; vm++) {
        const struct life *life = &tally->lives[vm];
        if (life->sample_count && (life->last - life->first) * LEAST_VMS < profile->duration) {
            counts[catalog->vms.items[vm].process]++;
            sums[catalog->vms.items[vm].process].sample_count += life->sample_count;
        }
    }
    uint64_t weight = 0, vm_count = 0, sample_count = 0;
    for (size_t process = 0; process < catalog->processes.count; process++) {
        if (counts[process] < LEAST_VMS)
            continue;
        weight += tally->weights[process];
        vm_count += counts[process];
        sample_count += sums[process].sample_count;
    }
    const char *unseen = 2 * sample_count < 3 * vm_count
                             ? ", and probably many times as many: nearly every sample met a new one"
                             : "";
    if (clearly_above(evidence, weight, 0.05))
        add_finding(
            evidence, "short_vms", weight,
            format_text("The program made at least %s short-lived VMs%s. Each sets itself up, and loads and "
                        "compiles its code again. Keep one VM and load the code once (in nginx, "
                        "lua_code_cache on).",
                        format_count(vm_count).text, unseen),
            "ljprof report --tree");
    free(counts);
    free(sums);
}

void find_short_lived_vms(struct evidence *evidence)
{
    struct profile *profile = evidence->profile;
    if (profile->catalog.vms.count <= LEAST_VMS)
        return;
    struct vm_tally tally = {.profile = profile,
                             .lives = allocate(profile->catalog.vms.count, sizeof *tally.lives),
                             .is_setting_up = allocate(profile->nodes.count, sizeof(bool)),
                             .weights = allocate(profile->catalog.processes.count, sizeof *tally.weights)};
    for (size_t i = 1; i < profile->nodes.count; i++) {
        const struct profile_node *node = &profile->nodes.items[i];
        tally.is_setting_up[i] =
            tally.is_setting_up[node->parent] || sets_vm_up(&profile->frames.items[node->frame]);
    }
    profile_each_sample(profile, count_sample, &tally);
    report_short_lives(evidence, &tally);
    free(tally.weights);
    free(tally.is_setting_up);
    free(tally.lives);
}
