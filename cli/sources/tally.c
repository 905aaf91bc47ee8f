#include "cli/sources/tally.h"

void ring_counts_add(struct ring_counts *sum, const struct ring_counts *now, const struct ring_counts *before)
{
    sum->lost += now->lost - before->lost;
    sum->overruns += now->overruns - before->overruns;
    sum->perf_signals += now->perf_signals - before->perf_signals;
    sum->posix_signals += now->posix_signals - before->posix_signals;
    sum->held_back += now->held_back - before->held_back;
    sum->handler_nanoseconds += now->handler_nanoseconds - before->handler_nanoseconds;
    for (size_t i = 0; i < HANDLER_TIME_BUCKETS; i++)
        sum->handler_times[i] += now->handler_times[i] - before->handler_times[i];
}

void ring_tally_add(struct ring_tally *sum, const struct ring_tally *more)
{
    ring_counts_add(&sum->counts, &more->counts, &(struct ring_counts){0});
    sum->weight += more->weight;
    sum->damaged += more->damaged;
    ring_counts_add(&sum->pauses, &more->pauses, &(struct ring_counts){0});
    sum->longest_pause = more->longest_pause > sum->longest_pause ? more->longest_pause : sum->longest_pause;
    sum->helper_cpu_nanoseconds += more->helper_cpu_nanoseconds;
}

uint64_t handler_calls(const struct ring_counts *counts)
{
    uint64_t calls = 0;
    for (size_t i = 0; i < HANDLER_TIME_BUCKETS; i++)
        calls += counts->handler_times[i];
    return calls;
}

uint64_t handler_percentile(const struct ring_counts *counts, double share)
{
    double rank = share * (double)handler_calls(counts);
    for (uint32_t i = 0; i < HANDLER_TIME_BUCKETS; i++) {
        double inside = counts->handler_times[i];
        if (inside > 0 && rank <= inside) {
            uint64_t start = handler_time_bucket_start(i);
            return start + (uint64_t)((double)(handler_time_bucket_start(i + 1) - start) * rank / inside);
        }
        rank -= inside;
    }
    return 0;
}
