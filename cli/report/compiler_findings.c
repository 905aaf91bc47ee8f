/* Findings on what the JIT compiler costs: flushes and their cause, and whether it pays at all. */
#include <math.h>

#include "cli/report/amounts.h"
#include "cli/report/evidence.h"

enum {
    STORM_FLUSHES = 3, /* in one VM */
    RAISE_FACTOR = 16,
    LARGEST_MAXTRACE = 65535,
    /* With fewer samples between two flushes, some go unseen. */
    LEAST_SAMPLES_A_FLUSH = 10,
    /* Compiled code is seldom more than this many times as fast as the interpreter, outside numeric loops. */
    USUAL_SPEEDUP = 4
};

/* One of the two limits that make LuaJIT flush. */
struct limit {
    uint32_t value;
    size_t flush_count; /* at which it was the nearer one, and over half used */
    double fullest;
};

struct flushes {
    size_t count;
    struct limit code, traces;
};

static double note_use(struct limit *limit, uint32_t used, uint32_t value)
{
    double part = value ? (double)used / value : 0;
    limit->value = value ? value : limit->value;
    limit->fullest = fmax(limit->fullest, part);
    return part;
}

static bool is_selected(const struct profile *profile, const struct capture_flush *flush)
{
    struct time_span span = profile_span(profile);
    bool is_limited = profile->selection.from || profile->selection.to;
    return !is_limited || flush->time - profile->start_time - span.start <= span.length;
}

static void mark_vm(void *context, const struct profile_sample *sample)
{
    ((bool *)context)[sample->record->vm] = true;
}

/* Those of the VMs that flush again and again. A filter that leaves a VM no samples leaves it out. */
static struct flushes count_flushes(struct profile *profile)
{
    const struct catalog *catalog = &profile->catalog;
    struct flushes flushes = {0};
    if (catalog->flushes.count < STORM_FLUSHES)
        return flushes;
    uint32_t *by_vm = allocate(catalog->vms.count, sizeof *by_vm);
    bool *is_sampled = allocate(catalog->vms.count, sizeof *is_sampled);
    profile_each_sample(profile, mark_vm, is_sampled);
    for (size_t i = 0; i < catalog->flushes.count; i++)
        by_vm[catalog->flushes.items[i].vm] += is_selected(profile, &catalog->flushes.items[i]);
    for (size_t i = 0; i < catalog->flushes.count; i++) {
        const struct capture_flush *flush = &catalog->flushes.items[i];
        if ((flush->vm && by_vm[flush->vm] < STORM_FLUSHES) || !is_selected(profile, flush) ||
            !(is_sampled[flush->vm] || is_sampled[0]))
            continue;
        double code = note_use(&flushes.code, flush->code_size, flush->code_limit);
        double traces = note_use(&flushes.traces, flush->traces, flush->trace_limit);
        /* Machine code is reserved a whole area at a time, so it looks full before it is. */
        struct limit *nearer = traces >= 0.95 || traces > code ? &flushes.traces : &flushes.code;
        nearer->flush_count += fmax(code, traces) > 0.5;
        flushes.count++;
    }
    free(is_sampled);
    free(by_vm);
    return flushes;
}

static bool is_cause(const struct limit *limit, const struct flushes *flushes)
{
    return limit->fullest >= 0.95 && 2 * limit->flush_count > flushes->count;
}

/* If raising one limit would soon hit the other, the suggested line raises both. */
static char *option_line(const struct flushes *flushes)
{
    uint64_t most_traces = (uint64_t)flushes->traces.value * RAISE_FACTOR;
    char *code = format_text("\"maxmcode=%llu\"", flushes->code.value / 1024ULL * RAISE_FACTOR);
    char *traces = format_text("\"maxtrace=%d\"", (int)fmin((double)most_traces, LARGEST_MAXTRACE));
    bool needs_code = flushes->code.fullest * RAISE_FACTOR > 1,
         needs_traces = flushes->traces.fullest * RAISE_FACTOR > 1;
    char *line = format_text("jit.opt.start(%s%s%s)", needs_code ? code : "",
                             needs_code && needs_traces ? ", " : "", needs_traces ? traces : "");
    free(traces);
    free(code);
    return line;
}

static bool was_sampled(const struct profile *profile, const char *builtin)
{
    for (size_t i = 1; i < profile->frames.count; i++) {
        if (!strcmp(profile->frames.items[i].label, builtin))
            return true;
    }
    return false;
}

static char *describe_cause(const struct profile *profile, const struct flushes *flushes)
{
    if (!flushes->code.value)
        return copy_text(", by jit.flush() or because maxtrace or maxmcode is too low");
    bool is_code = is_cause(&flushes->code, flushes);
    if (!is_code && !is_cause(&flushes->traces, flushes)) {
        if (was_sampled(profile, "jit.flush"))
            return copy_text(", and the program calls jit.flush()");
        return copy_text(
            ", mostly far from the limits of maxmcode and maxtrace: look for a call of jit.flush()");
    }
    char *line = option_line(flushes);
    char *text =
        is_code ? format_text(", for lack of room for machine code: maxmcode allows %u KB. Raise it with %s",
                              flushes->code.value / 1024, line)
                : format_text(", for lack of trace numbers: maxtrace allows %u. Raise it with %s",
                              flushes->traces.value, line);
    free(line);
    return text;
}

static char *describe_flushes(const struct profile *profile, const struct flushes *flushes)
{
    bool are_frequent = profile->totals.independent_samples < flushes->count * LEAST_SAMPLES_A_FLUSH;
    char *cause = describe_cause(profile, flushes);
    char *text = format_text("The JIT compiler starts over: all traces were flushed %s%s times%s.",
                             !flushes->code.value ? "about "
                             : are_frequent       ? "at least "
                                                  : "",
                             format_count(flushes->count).text, cause);
    free(cause);
    return text;
}

/* How fast the traces' code would be in the interpreter cannot be sampled, so this gives the break-even. */
static void find_loss(struct evidence *evidence, uint64_t compiling)
{
    const struct profile_totals *totals = &evidence->profile->totals;
    uint64_t cost = compiling + totals->states[VM_STATE_EXIT], compiled = totals->states[VM_STATE_TRACE];
    bool sees_all_states = !evidence->profile->selection.states && !evidence->profile->selection.focus.count;
    if (!sees_all_states || !clearly_above(evidence, compiling, 0.2) || cost < USUAL_SPEEDUP * compiled)
        return;
    char *bound = compiled ? format_text(", unless that code is over %.0f times as fast as it is interpreted",
                                         floor(1 + (double)cost / (double)compiled))
                           : copy_text("");
    add_finding(
        evidence, "jit_loses", cost,
        format_text("Compiling takes %.0f%% and compiled code runs for %.0f%%, so the JIT costs more than "
                    "it saves in this run%s. Try jit.off(), or luajit -joff.",
                    percent_of(cost, totals->weight), percent_of(compiled, totals->weight), bound),
        "ljprof report --states");
    free(bound);
}

void find_compiler_costs(struct evidence *evidence)
{
    uint64_t weight = 0;
    for (uint32_t state = 0; state < VM_STATE_COUNT; state++)
        weight += state_is_compiling(state) ? evidence->profile->totals.states[state] : 0;
    if (!clearly_above(evidence, weight, 0.03))
        return;
    struct flushes flushes = count_flushes(evidence->profile);
    if (flushes.count)
        add_finding(evidence, "flushes", weight, describe_flushes(evidence->profile, &flushes),
                    "ljprof report --traces");
    else if (clearly_above(evidence, weight, 0.1))
        add_finding(evidence, "compiler", weight, copy_text("The JIT compiler is busy making traces."),
                    "ljprof report --lines --state record,optimize,assemble");
    find_loss(evidence, weight);
}
