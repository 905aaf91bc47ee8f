/* Weight by thread. */
#include "cli/report/view.h"

#include <inttypes.h>
#include <stdlib.h>

struct thread_weights {
    uint64_t weight, off_cpu, states[VM_STATE_COUNT];
    uint32_t vm_count;
};

struct thread_tally {
    struct thread_weights *threads;
    struct key_table vms_seen;
};

static void count_sample(void *context, const struct profile_sample *sample)
{
    struct thread_tally *tally = context;
    const struct capture_sample *record = sample->record;
    struct thread_weights *thread = &tally->threads[record->thread];
    thread->weight += sample->weight;
    thread->off_cpu += record->flags & CAPTURE_SAMPLE_OFF_CPU ? sample->weight : 0;
    thread->states[record->state] += sample->weight;
    if (record->vm) {
        uint32_t *seen = key_table_at(&tally->vms_seen, key_of_pair(record->thread, record->vm));
        thread->vm_count += !*seen;
        *seen = 1;
    }
}

static json_t *thread_row(const struct profile *profile, capture_id id, const struct thread_weights *weights)
{
    const struct capture_thread *thread = &profile->catalog.threads.items[id];
    const struct capture_process *process = &profile->catalog.processes.items[thread->process];
    json_t *row = json_pack("{s:o, s:o, s:s, s:s, s:o, s:o, s:o}", "pid", json_count(process->pid), "tid",
                            json_count(thread->tid), "name", thread->name, "command", process->command,
                            "samples", json_count(weights->weight), "vms", json_count(weights->vm_count),
                            "states", states_json(weights->states));
    if (profile->mode == CAPTURE_MODE_WALL)
        row_set_count(row, "off_cpu", weights->off_cpu);
    return row;
}

static json_t *compute(const struct report *report)
{
    size_t count = report->profile->catalog.threads.count;
    struct thread_tally tally = {.threads = allocate(count, sizeof *tally.threads)};
    profile_each_sample(report->profile, count_sample, &tally);
    json_t *rows = json_array();
    for (capture_id id = 0; id < count; id++) {
        if (tally.threads[id].weight)
            json_array_append_new(rows, thread_row(report->profile, id, &tally.threads[id]));
    }
    sort_rows(rows, "samples", NULL);
    key_table_deinit(&tally.vms_seen);
    free(tally.threads);
    return rows;
}

static void print(const struct report *report, const json_t *rows)
{
    bool waits = report->profile->mode == CAPTURE_MODE_WALL;
    struct table table = {0};
    table_columns(&table, ">Share");
    table_columns(&table, amount_title(report));
    table_columns(&table, ">Waiting|>PID|>TID|>VMs|Ran as|Thread|Command");
    for (size_t i = 0; i < report_row_count(report, rows); i++) {
        const json_t *row = json_array_get(rows, i);
        uint64_t weight = row_count(row, "samples");
        share_cell(&table, report, weight);
        amount_cell(&table, report, weight);
        table_text(&table, waits ? format_percent(row_count(row, "off_cpu"), weight).text : "");
        table_cell(&table, STYLE_PLAIN, "%" PRIu64, row_count(row, "pid"));
        table_cell(&table, STYLE_PLAIN, "%" PRIu64, row_count(row, "tid"));
        table_cell(&table, STYLE_PLAIN, "%" PRIu64, row_count(row, "vms"));
        main_state_cell(&table, json_object_get(row, "states"));
        table_text(&table, row_text(row, "name"));
        table_text(&table, row_text(row, "command"));
    }
    report_finish_table(report, &table, rows);
}

const struct report_view threads_view = {compute, print};
