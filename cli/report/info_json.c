#include "cli/profile/functions.h"
#include "cli/profile/process_bytes.h"
#include "cli/report/info.h"
#include "cli/terminal/text.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void count_sample(void *context, const struct profile_sample *sample)
{
    uint64_t *weights = context;
    weights[sample->record->thread] += sample->weight;
}

/* A process or thread with no samples is listed only if nothing was filtered out. */
static json_t *process_rows(struct profile *profile)
{
    const struct catalog *catalog = &profile->catalog;
    bool lists_idle = profile->totals.weight == profile->totals.unfiltered_weight;
    uint64_t *weights = allocate(catalog->threads.count, sizeof *weights);
    profile_each_sample(profile, count_sample, weights);
    json_t *all = json_array();
    for (size_t id = 0; id < catalog->processes.count; id++) {
        const struct capture_process *process = &catalog->processes.items[id];
        json_array_append_new(all,
                              json_pack("{s:o, s:o, s:s, s:i, s:i, s:[]}", "pid", json_count(process->pid),
                                        "parent_pid", json_count(process->parent_pid), "command",
                                        process->command, "samples", 0, "vms", 0, "threads"));
    }
    for (size_t id = 1; id < catalog->vms.count; id++)
        row_add_count(json_array_get(all, catalog->vms.items[id].process), "vms", 1);
    for (size_t id = 0; id < catalog->threads.count; id++) {
        const struct capture_thread *thread = &catalog->threads.items[id];
        json_t *process = json_array_get(all, thread->process);
        row_add_count(process, "samples", weights[id]);
        if (weights[id] || (id && lists_idle))
            json_array_append_new(json_object_get(process, "threads"),
                                  json_pack("{s:o, s:s, s:o}", "tid", json_count(thread->tid), "name",
                                            thread->name, "samples", json_count(weights[id])));
    }
    json_t *rows = json_array();
    size_t id;
    json_t *process;
    json_array_foreach (all, id, process) {
        sort_rows(json_object_get(process, "threads"), "samples", NULL);
        if (row_count(process, "samples") || (id && lists_idle))
            json_array_append(rows, process);
    }
    sort_rows(rows, "samples", NULL);
    json_decref(all);
    free(weights);
    return rows;
}

static json_t *file_rows(const struct profile *profile)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < profile->files.count; i++) {
        const struct capture_file *file = &profile->files.items[i];
        char *path = printable_text(file->path, strlen(file->path));
        json_array_append_new(rows, json_pack("{s:s, s:o, s:b, s:o, s:s, s:s, s:o, s:s}", "path", path,
                                              "bytes", json_count(file->size), "complete", file->is_complete,
                                              "damaged_parts", json_count(file->damaged_parts), "command",
                                              file->header.command, "host", file->header.host_name,
                                              "frequency_hz", json_count(file->header.frequency_hz),
                                              "recorder_version", file->header.recorder_version));
        free(path);
    }
    return rows;
}

static json_t *build_rows(const struct catalog *catalog)
{
    json_t *rows = json_array();
    for (size_t id = 1; id < catalog->vm_builds.count; id++) {
        const struct capture_vm_build *build = &catalog->vm_builds.items[id];
        json_array_append_new(rows, json_pack("{s:s, s:s?}", "version", build->version, "problem",
                                              *build->problem ? build->problem : NULL));
    }
    return rows;
}

static json_t *module_rows(const struct catalog *catalog)
{
    json_t *rows = json_array();
    for (size_t id = 1; id < catalog->modules.count; id++) {
        const struct capture_module *module = &catalog->modules.items[id];
        char *digits = allocate(module->build_id.size + 1, 2);
        for (size_t i = 0; i < module->build_id.size; i++)
            snprintf(digits + 2 * i, 3, "%02x", module->build_id.data[i]);
        json_array_append_new(
            rows, json_pack("{s:s, s:s?}", "path", module->path, "build_id", *digits ? digits : NULL));
        free(digits);
    }
    return rows;
}

static json_t *notice_rows(const struct profile *profile)
{
    json_t *rows = json_array();
    for (size_t id = 1; id < profile->catalog.notices.count; id++) {
        const struct capture_notice *notice = &profile->catalog.notices.items[id];
        if (notice->level != CAPTURE_EMPTY_REASON || !profile->totals.unfiltered_weight)
            json_array_append_new(rows, json_pack("{s:s, s:s}", "level",
                                                  notice->level == CAPTURE_NOTE ? "note" : "warning", "text",
                                                  notice->text));
    }
    return rows;
}

/* The weight under each "[unknown: REASON]". */
static json_t *incomplete_reasons(const struct profile *profile)
{
    struct function_weights *functions = weigh_functions(profile);
    json_t *reasons = json_object();
    for (size_t frame = 1; frame < profile->frames.count; frame++) {
        if (profile->frames.items[frame].kind == CAPTURE_FUNCTION_UNKNOWN && functions[frame].total)
            row_set_count(reasons, profile->frames.items[frame].label, functions[frame].total);
    }
    free(functions);
    return reasons;
}

static json_t *start_text(const struct profile *profile)
{
    time_t seconds = (time_t)(profile->start_time / 1000000000);
    struct tm calendar;
    char text[32];
    if (!seconds || !gmtime_r(&seconds, &calendar) || !strftime(text, sizeof text, "%FT%TZ", &calendar))
        return json_null();
    return json_string(text);
}

static const char *sampler_of(const struct profile *profile)
{
    size_t described = 0, outside = 0;
    for (size_t i = 0; i < profile->files.count; i++) {
        const struct capture_file *file = &profile->files.items[i];
        described += file->has_header;
        outside += file->has_header && strcmp(file->header.sampler, "outside") == 0;
    }
    return !outside ? "agent" : outside == described ? "outside" : "mixed";
}

static const char *processor_of(const struct profile *profile)
{
    uint32_t machine = EM_NONE;
    for (size_t i = 0; i < profile->files.count; i++) {
        const struct capture_file *file = &profile->files.items[i];
        if (file->has_header && machine && file->machine != machine)
            return "mixed";
        machine = file->has_header ? file->machine : machine;
    }
    return machine == EM_X86_64 ? "x86-64" : machine == EM_AARCH64 ? "arm64" : "unknown";
}

static void describe_recording(json_t *info, const struct profile *profile)
{
    static const char *const stack_modes[] = {"mixed", "lua", "leaf", "none"};
    const struct capture_header *header = profile->header;
    const char *timer = header->timer;
    bool complete = true;
    uint32_t true_frequency = profile->frequency_hz;
    for (size_t i = 0; i < profile->files.count; i++) {
        const struct capture_file *file = &profile->files.items[i];
        complete = complete && file->is_complete && !file->damaged_parts;
        timer = !file->has_header || strcmp(file->header.timer, timer) == 0 ? timer : "mixed";
        uint32_t reached =
            file->header.true_frequency_hz ? file->header.true_frequency_hz : file->header.frequency_hz;
        if (reached && reached < true_frequency)
            true_frequency = reached;
    }
    json_object_update_new(info, json_pack("{s:o, s:b, s:s, s:s, s:o, s:o, s:s, s:s, s:b, s:b, s:s, s:o}",
                                           "format_version", json_count(profile->files.items[0].version),
                                           "complete", complete, "mode", capture_mode_name(profile->mode),
                                           "unit", mode_is_in_bytes(profile->mode) ? "bytes" : "periods",
                                           "frequency_hz", json_count(profile->frequency_hz),
                                           "true_frequency_hz", json_count(true_frequency), "timer", timer,
                                           "stacks", stack_modes[header->stacks], "precise", header->precise,
                                           "jit_events", header->jit_events, "command", header->command,
                                           "started", start_text(profile)));
    json_object_set_new(info, "sampler", json_string(sampler_of(profile)));
    json_object_set_new(info, "processor", json_string(processor_of(profile)));
    if (profile->mode == CAPTURE_MODE_ALLOC)
        row_set_count(info, "alloc_interval", header->allocation_interval);
}

static json_t *heap_json(const struct profile *profile)
{
    struct process_bytes bytes = process_bytes_of(profile);
    return json_pack("{s:o, s:o, s:o, s:o, s:f}", "lua_bytes", json_count(bytes.lua), "other_bytes",
                     json_count(bytes.other), "shared_bytes", json_count(bytes.shared), "copied_bytes",
                     json_count(bytes.copied), "held_seconds", (double)bytes.held_nanoseconds / 1e9);
}

static void describe_samples(json_t *info, const struct profile *profile)
{
    const struct profile_totals *totals = &profile->totals;
    row_set_count(info, "samples", totals->weight);
    row_set_count(info, "independent_samples", totals->independent_samples);
    json_object_set_new(info, "seconds", json_real((double)profile->duration / 1e9));
    if (profile->mode == CAPTURE_MODE_WALL)
        row_set_count(info, "off_cpu", totals->off_cpu);
    if (profile->mode == CAPTURE_MODE_ALLOC)
        row_set_count(info, "live", totals->live);
    if (profile->mode == CAPTURE_MODE_HEAP)
        json_object_set_new(info, "heap", heap_json(profile));
    row_set_count(info, "overruns", profile->counters.overruns);
    row_set_count(info, "lost", profile->counters.lost);
    row_set_count(info, "incomplete_stacks", totals->incomplete);
    json_object_set_new(info, "incomplete_reasons", incomplete_reasons(profile));
    json_t *states = json_object();
    for (enum vm_state state = 0; state < VM_STATE_COUNT; state++)
        row_set_count(states, vm_state_name(state), totals->states[state]);
    json_object_set_new(info, "states", states);
}

/* Percentiles do not add up. Those of a merge are at most the highest of its captures'. */
static void raise_to(uint64_t *most, uint64_t value)
{
    *most = value > *most ? value : *most;
}

static json_t *cost_json(const struct profile *profile)
{
    const struct capture_counters *counters = &profile->counters;
    struct capture_header most = {0};
    for (size_t i = 0; i < profile->files.count; i++) {
        const struct capture_header *header = &profile->files.items[i].header;
        raise_to(&most.handler_median_nanoseconds, header->handler_median_nanoseconds);
        raise_to(&most.handler_p99_nanoseconds, header->handler_p99_nanoseconds);
        raise_to(&most.pause_median_nanoseconds, header->pause_median_nanoseconds);
        raise_to(&most.pause_p99_nanoseconds, header->pause_p99_nanoseconds);
        raise_to(&most.longest_pause_nanoseconds, header->longest_pause_nanoseconds);
    }
    json_t *cost =
        json_pack("{s:f, s:f, s:f}", "handler_seconds", (double)counters->handler_nanoseconds / 1e9,
                  "recorder_cpu_seconds", (double)counters->recorder_cpu_nanoseconds / 1e9, "pause_seconds",
                  (double)counters->pause_nanoseconds / 1e9);
    row_set_count(cost, "handler_median_ns", most.handler_median_nanoseconds);
    row_set_count(cost, "handler_p99_ns", most.handler_p99_nanoseconds);
    row_set_count(cost, "handler_calls", counters->handler_calls);
    row_set_count(cost, "pauses", counters->pauses);
    row_set_count(cost, "pause_median_ns", most.pause_median_nanoseconds);
    row_set_count(cost, "pause_p99_ns", most.pause_p99_nanoseconds);
    row_set_count(cost, "longest_pause_ns", most.longest_pause_nanoseconds);
    return cost;
}

json_t *info_json(struct profile *profile)
{
    const struct catalog *catalog = &profile->catalog;
    json_t *info = json_object();
    describe_recording(info, profile);
    describe_samples(info, profile);
    json_object_set_new(info, "cost", cost_json(profile));
    row_set_count(info, "traces", catalog->traces.count - 1);
    row_set_count(info, "flushes", catalog->flushes.count);
    json_object_set_new(info, "processes", process_rows(profile));
    json_object_set_new(info, "luajit", build_rows(catalog));
    json_object_set_new(info, "modules", module_rows(catalog));
    json_object_set_new(info, "notices", notice_rows(profile));
    json_object_set_new(info, "files", file_rows(profile));
    return info;
}
