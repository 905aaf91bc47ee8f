/* A few sentences on what costs most, and only where the evidence is strong. */
#include "cli/report/abort_rows.h"
#include "cli/report/evidence.h"
#include "cli/report/stall_rows.h"
#include "cli/report/trace_rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ABORTS = 3,
    STORM_SIDE_TRACES = 12,
};

static const json_t *state_row(const struct evidence *evidence, enum vm_state state)
{
    size_t i;
    json_t *row;
    json_array_foreach (evidence->states, i, row) {
        if (strcmp(row_text(row, "state"), vm_state_name(state)) == 0)
            return row;
    }
    return NULL;
}

static char *describe_abort(const struct profile *profile, const struct abort_row *row)
{
    const struct profile_frame *frame = &profile->frames.items[profile_frame_of(profile, row->function)];
    char *subject = row->flags & CAPTURE_ABORT_FUNCTION
                        ? copy_text(frame->label)
                        : format_text("The loop at %s:%u", frame->file,
                                      profile->catalog.locations.items[row->start].line);
    const char *fate = row->flags & CAPTURE_ABORT_BLACKLISTED ? "is blacklisted, and stays interpreted"
                       : row->flags & CAPTURE_ABORT_COMPILED  ? "is compiled only in part"
                                                              : "stays interpreted";
    char *text = format_text("%s %s%s%s.", subject, fate, row->reason_is_missed ? "" : ": ",
                             row->reason_is_missed ? "" : reason_in_words(row->reason));
    free(subject);
    return text;
}

struct overhead_tally {
    struct abort_rows aborts;
    uint64_t *weights; /* by row */
};

/* A builtin that a trace stops for would take its time anyway. Only leaving and re-entering the
 * trace is overhead. */
static void count_overhead(void *context, const struct profile_sample *sample)
{
    struct overhead_tally *tally = context;
    const struct abort_row *row = abort_row_of_sample(&tally->aborts, sample->record);
    if (row && (!row->stitched_at || sample->record->state == VM_STATE_INTERPRETER ||
                sample->record->state == VM_STATE_EXIT))
        tally->weights[row - tally->aborts.rows.items] += sample->weight;
}

static void find_failed_loops(struct evidence *evidence, struct overhead_tally *tally)
{
    tally->weights = allocate(tally->aborts.rows.count, sizeof *tally->weights);
    profile_each_sample(evidence->profile, count_overhead, tally);
    for (size_t i = 0, found = 0; i < tally->aborts.rows.count && found < MOST_ABORTS; i++) {
        const struct abort_row *row = &tally->aborts.rows.items[i];
        bool is_explained = !row->reason_is_missed || (row->flags & CAPTURE_ABORT_BLACKLISTED);
        if (!is_explained || row->is_between_traces || !clearly_above(evidence, tally->weights[i], 0.05))
            continue;
        add_finding(evidence, "not_compiled", tally->weights[i], describe_abort(evidence->profile, row),
                    "ljprof report --aborts");
        found++;
    }
    free(tally->weights);
}

static void find_interpreted_code(struct evidence *evidence)
{
    uint64_t interpreted = evidence->profile->totals.states[VM_STATE_INTERPRETER];
    struct overhead_tally tally;
    abort_rows_init(&tally.aborts, evidence->profile);
    const struct abort_row *heaviest = tally.aborts.rows.count ? tally.aborts.rows.items : NULL;
    if (heaviest && heaviest->vm_jit_is_off && clearly_above(evidence, interpreted, 0.1))
        add_finding(evidence, "jit_off", interpreted,
                    format_text("Lua code is interpreted: %s.", heaviest->reason), "ljprof report --aborts");
    else if (heaviest && clearly_above(evidence, heaviest->weight, 0.05))
        find_failed_loops(evidence, &tally);
    abort_rows_deinit(&tally.aborts);
}

static void find_collector(struct evidence *evidence)
{
    uint64_t weight = evidence->profile->totals.states[VM_STATE_GC];
    if (!clearly_above(evidence, weight, 0.2))
        return;
    const json_t *cause = json_array_get(json_object_get(state_row(evidence, VM_STATE_GC), "functions"), 0);
    char *text = cause ? format_text("The garbage collector is busy; %s sets off %.0f%% of its work.",
                                     row_text(cause, "name"), percent_of(row_count(cause, "samples"), weight))
                       : copy_text("The garbage collector is busy.");
    add_finding(evidence, "gc", weight, text,
                cause ? "ljprof report --lines --state gc" : "ljprof report --states");
}

static void find_side_traces(struct evidence *evidence)
{
    size_t count = 0;
    size_t i;
    json_t *row;
    json_array_foreach (evidence->traces, i, row) {
        count += strcmp(row_text(row, "kind"), "side") == 0;
        if (row_count(json_array_get(evidence->traces, i + 1), "family") == row_count(row, "family"))
            continue;
        const json_t *start = json_object_get(row, "root_start");
        start = json_is_object(start) ? start : row;
        if (count >= STORM_SIDE_TRACES && clearly_above(evidence, row_count(row, "family_samples"), 0.1))
            add_finding(evidence, "side_traces", row_count(row, "family_samples"),
                        format_text("Trace #%" PRIu64 " (%s:%" PRIu64 ") has at least %zu side traces: its "
                                    "branches or types keep changing.",
                                    row_count(row, "root"), row_text(start, "file"), row_count(start, "line"),
                                    count),
                        "ljprof report --traces");
        count = 0;
    }
}

static void find_exits(struct evidence *evidence)
{
    size_t i;
    json_t *row;
    json_array_foreach (evidence->traces, i, row) {
        const json_t *exit = json_array_get(json_object_get(row, "exits"), 0);
        if (json_is_integer(json_object_get(exit, "exit")) &&
            clearly_above(evidence, row_count(exit, "samples"), 0.1))
            add_finding(evidence, "exits", row_count(exit, "samples"),
                        format_text("Trace #%" PRIu64 " keeps leaving by exit %" PRIu64 " (%s:%" PRIu64 ").",
                                    row_count(row, "trace"), row_count(exit, "exit"), row_text(exit, "file"),
                                    row_count(exit, "line")),
                        "ljprof report --traces");
    }
}

static void find_gaps(struct evidence *evidence)
{
    uint64_t weight = evidence->profile->totals.incomplete;
    if (clearly_above(evidence, weight, 0.05))
        add_finding(evidence, "incomplete", weight,
                    copy_text("Many stacks are incomplete, so the totals of callers are too low."),
                    "ljprof info");
}

static json_t *compute(const struct report *report)
{
    struct evidence evidence = {.profile = report->profile, .findings = json_array()};
    find_gaps(&evidence);
    /* The rest is about time. */
    if (!mode_is_in_bytes(report->profile->mode)) {
        evidence.states = states_view.compute(report);
        /* No finding is about less than a hundredth of the profile. */
        evidence.traces = trace_rows(report->profile, report->profile->totals.weight / 100);
        find_interpreted_code(&evidence);
        find_collector(&evidence);
        find_compiler_costs(&evidence);
        find_short_lived_vms(&evidence);
        find_side_traces(&evidence);
        find_exits(&evidence);
    }
    json_decref(evidence.states);
    json_decref(evidence.traces);
    sort_rows(evidence.findings, "samples", NULL);
    /* Stalls come first, as they matter more than their share says. */
    json_t *findings = json_array();
    add_stall_findings(report->profile, findings);
    json_array_extend(findings, evidence.findings);
    json_decref(evidence.findings);
    return findings;
}

/* The file to add to a command, if there is one that needs naming and no quotes. */
static const char *file_operand(const struct profile *profile)
{
    const char *path = profile->files.items[0].path;
    bool plain = !path[strspn(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+/")];
    if (profile->files.count > 1)
        return "FILE...";
    return strcmp(path, "ljprof.data") == 0 ? "" : plain ? path : "FILE";
}

static void print(const struct report *report, const json_t *rows)
{
    const int indent = 8;
    const struct screen *screen = report->screen;
    const char *file = file_operand(report->profile);
    if (!json_array_size(rows))
        screen_paragraph(screen, STYLE_PLAIN, 0, "Nothing stands out.");
    for (size_t i = 0; i < report_row_count(report, rows); i++) {
        const json_t *row = json_array_get(rows, i);
        screen_print(screen, STYLE_YELLOW, "%*s  ", indent - 2,
                     format_percent(row_count(row, "samples"), report->profile->totals.weight).text);
        char *text = report->is_unsaved ? copy_text(row_text(row, "text"))
                                        : format_text("%s See '%s%s%s'.", row_text(row, "text"),
                                                      row_text(row, "command"), *file ? " " : "", file);
        screen_continue(screen, STYLE_PLAIN, indent, text);
        free(text);
    }
}

const struct report_view findings_view = {compute, print};
