#include "cli/report/info.h"
#include "cli/terminal/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    VALUE_COLUMN = 10,
    MOST_PROCESSES = 20,
    MOST_THREADS = 8,
};

__attribute__((format(printf, 3, 4))) static void print_fact(const struct screen *screen, const char *title,
                                                             const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = format_text_list(format, values);
    va_end(values);
    screen_print(screen, STYLE_BOLD, "%-*s", VALUE_COLUMN, title);
    screen_continue(screen, STYLE_PLAIN, VALUE_COLUMN, text);
    free(text);
}

/* A text that all the captures have in common, or "". */
static const char *shared_text(const json_t *info, const char *key)
{
    const json_t *files = json_object_get(info, "files");
    const char *first = row_text(json_array_get(files, 0), key);
    for (size_t i = 1; i < json_array_size(files); i++) {
        if (strcmp(row_text(json_array_get(files, i), key), first) != 0)
            return "";
    }
    return first;
}

static void print_origin(const struct screen *screen, const json_t *info)
{
    size_t i;
    json_t *row;
    json_array_foreach (json_object_get(info, "files"), i, row) {
        const char *condition = row_flag(row, "complete") ? "complete" : "cut off";
        print_fact(screen, i ? "" : "Capture", "%s: %s, %s, format %" PRIu64, row_text(row, "path"),
                   row_count(row, "damaged_parts") ? "damaged" : condition,
                   format_bytes(row_count(row, "bytes")).text, row_count(info, "format_version"));
    }
    const char *command = shared_text(info, "command");
    if (*command)
        print_fact(screen, "Command", "%s", command);
    const char *host = shared_text(info, "host");
    if (*row_text(info, "started"))
        print_fact(screen, "Recorded", "%s%s%s (%s), for %s", row_text(info, "started"), *host ? " on " : "",
                   host, row_text(info, "processor"), format_seconds(row_real(info, "seconds")).text);
    json_array_foreach (json_object_get(info, "luajit"), i, row)
        print_fact(screen, i ? "" : "VM", "%s%s%s", row_text(row, "version"),
                   *row_text(row, "problem") ? ": " : "", row_text(row, "problem"));
}

static void print_sampling(const struct report *report, const json_t *info)
{
    const struct profile *profile = report->profile;
    char *rate =
        profile->mode == CAPTURE_MODE_ALLOC
            ? format_text("about every %s", format_bytes(row_count(info, "alloc_interval")).text)
        : strcmp(row_text(info, "timer"), "ptrace") == 0
            ? format_text("at %u Hz by stops from outside", profile->frequency_hz)
            : format_text("at %u Hz with the %s timer", profile->frequency_hz, row_text(info, "timer"));
    print_fact(report->screen, "Sampling", "%s mode, %s, --stacks %s%s%s", row_text(info, "mode"), rate,
               row_text(info, "stacks"), row_flag(info, "precise") ? ", --precise" : "",
               row_flag(info, "jit_events") ? ", --jit-events" : "");
    free(rate);
    if (row_count(info, "true_frequency_hz") < profile->frequency_hz)
        print_fact(report->screen, "",
                   "the %stimer truly fires at %" PRIu64 " Hz, and weights make up for the rest",
                   profile->files.count > 1 ? "slowest " : "", row_count(info, "true_frequency_hz"));
}

static void print_trust(const struct report *report, const json_t *info)
{
    const struct screen *screen = report->screen;
    const struct profile *profile = report->profile;
    uint64_t weight = row_count(info, "samples");
    uint64_t taken = row_count(info, "independent_samples");
    print_fact(screen, "Samples", "%s taken, which stand for %s (%s)", format_count(taken).text,
               format_amount(profile, weight).text, measure_name(profile));
    if (taken)
        print_fact(screen, "Noise", "+/-%.1f points on a share of 10%%, +/-%.1f on 50%% (95%% confidence)",
                   196 * sqrt(0.09 / (double)taken), 196 * sqrt(0.25 / (double)taken));
    print_fact(screen, "Gaps", "%s lost, %s overruns, %s in incomplete stacks (%s)",
               format_count(row_count(info, "lost")).text, format_count(row_count(info, "overruns")).text,
               format_count(row_count(info, "incomplete_stacks")).text,
               format_percent(row_count(info, "incomplete_stacks"), weight).text);
    const char *reason;
    json_t *count;
    json_object_foreach (json_object_get(info, "incomplete_reasons"), reason, count)
        print_fact(screen, "", "%s in %s", format_count((uint64_t)json_integer_value(count)).text, reason);
}

static void print_cost(const struct report *report, const json_t *cost)
{
    uint64_t calls = row_count(cost, "handler_calls");
    double handler = row_real(cost, "handler_seconds");
    double recorder = row_real(cost, "recorder_cpu_seconds");
    if (calls)
        print_fact(report->screen, "Cost", "%s in %s", format_seconds(handler).text,
                   report->profile->mode == CAPTURE_MODE_ALLOC
                       ? "taking stacks inside the program"
                       : "the signal handler, without the signal itself");
    if (row_count(cost, "handler_median_ns"))
        print_fact(report->screen, "", "%s%s for the median sample, %s at the 99th percentile",
                   report->profile->files.count > 1 ? "at most " : "",
                   format_seconds(row_real(cost, "handler_median_ns") / 1e9).text,
                   format_seconds(row_real(cost, "handler_p99_ns") / 1e9).text);
    if (recorder > 0)
        print_fact(report->screen, calls ? "" : "Cost", "%s of CPU time in the recorder",
                   format_seconds(recorder).text);
    if (!row_count(cost, "pauses"))
        return;
    print_fact(report->screen, "Pauses", "%" PRIu64 " stops of one thread each, %s in all",
               row_count(cost, "pauses"), format_seconds(row_real(cost, "pause_seconds")).text);
    if (row_count(cost, "longest_pause_ns"))
        print_fact(report->screen, "",
                   "%s%s for the median stop, %s at the 99th percentile, %s for the longest",
                   report->profile->files.count > 1 ? "at most " : "",
                   format_seconds(row_real(cost, "pause_median_ns") / 1e9).text,
                   format_seconds(row_real(cost, "pause_p99_ns") / 1e9).text,
                   format_seconds(row_real(cost, "longest_pause_ns") / 1e9).text);
}

static void add_process(struct table *table, const struct report *report, const json_t *process)
{
    share_cell(table, report, row_count(process, "samples"));
    table_cell(table, STYLE_PLAIN, "%" PRIu64, row_count(process, "pid"));
    table_cell(table, STYLE_PLAIN, "%" PRIu64, row_count(process, "vms"));
    table_text(table, row_text(process, "command"));
    const json_t *threads = json_object_get(process, "threads");
    for (size_t i = 0; json_array_size(threads) > 1 && i < json_array_size(threads) && i < MOST_THREADS;
         i++) {
        const json_t *thread = json_array_get(threads, i);
        share_cell(table, report, row_count(thread, "samples"));
        table_text(table, "");
        table_text(table, "");
        table_cell(table, STYLE_DIM, "  thread %" PRIu64 " %s", row_count(thread, "tid"),
                   row_text(thread, "name"));
    }
    if (json_array_size(threads) <= MOST_THREADS)
        return;
    for (int column = 0; column < 3; column++)
        table_text(table, "");
    table_cell(table, STYLE_DIM, "  ... and %zu more", json_array_size(threads) - MOST_THREADS);
}

static void print_processes(struct report report, const json_t *processes)
{
    report.limit = MOST_PROCESSES;
    struct table table = {0};
    table_columns(&table, ">Share|>PID|>VMs|Command");
    for (size_t i = 0; i < report_row_count(&report, processes); i++)
        add_process(&table, &report, json_array_get(processes, i));
    fputs(json_array_size(processes) ? "\n" : "", report.screen->out);
    report_finish_table(&report, &table, processes);
}

static void print_states(const struct screen *screen, const json_t *info)
{
    char *text = copy_text("");
    for (enum vm_state state = 0; state < VM_STATE_COUNT; state++) {
        uint64_t weight = row_count(json_object_get(info, "states"), vm_state_name(state));
        if (!weight)
            continue;
        char *longer = format_text("%s%s%s %s", text, *text ? ", " : "", vm_state_name(state),
                                   format_percent(weight, row_count(info, "samples")).text);
        free(text);
        text = longer;
    }
    if (*text)
        print_fact(screen, "States", "%s", text);
    free(text);
}

static void print_heap(const struct screen *screen, const json_t *info)
{
    const json_t *heap = json_object_get(info, "heap");
    print_fact(screen, "Heap", "%s on paths, and %s by the collector's count",
               format_bytes(row_count(info, "samples")).text,
               format_bytes(row_count(heap, "lua_bytes")).text);
    print_fact(screen, "Not Lua", "%s, and %s of shared memory",
               format_bytes(row_count(heap, "other_bytes")).text,
               format_bytes(row_count(heap, "shared_bytes")).text);
    if (row_count(heap, "copied_bytes"))
        print_fact(screen, "Cost", "the process was held for %s, to copy %s",
                   format_seconds(row_real(heap, "held_seconds")).text,
                   format_bytes(row_count(heap, "copied_bytes")).text);
}

void print_info(const struct report *report, const json_t *info)
{
    print_origin(report->screen, info);
    if (report->profile->mode == CAPTURE_MODE_HEAP) {
        print_heap(report->screen, info);
    } else {
        if (*row_text(info, "started"))
            print_sampling(report, info);
        print_trust(report, info);
        print_cost(report, json_object_get(info, "cost"));
        print_states(report->screen, info);
    }
    size_t i;
    json_t *notice;
    json_array_foreach (json_object_get(info, "notices"), i, notice)
        print_fact(report->screen, strcmp(row_text(notice, "level"), "note") == 0 ? "Note" : "Warning", "%s",
                   row_text(notice, "text"));
    print_processes(*report, json_object_get(info, "processes"));
}
