/* What a reader should know before trusting a profile. */
#include "cli/profile/builder.h"
#include "cli/terminal/message.h"
#include "cli/terminal/text.h"

#include <inttypes.h>

enum {
    MAX_NOTICES_SHOWN = 10
};

__attribute__((format(printf, 2, 3))) static void warn(struct profile *profile, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = format_printable_list(format, values);
    va_end(values);
    print_warning("%s", text);
    *ARRAY_PUSH(profile->warnings) = text;
}

static void warn_about_file(struct profile *profile, const struct capture_file *file)
{
    if (file->damaged_parts)
        warn(profile,
             "%s is damaged in %u place%s: the samples there are lost, and names that were "
             "defined there show as [unknown: damaged capture]",
             file->path, file->damaged_parts, file->damaged_parts == 1 ? "" : "s");
    if (!file->size)
        warn(profile, "%s is empty: it was cut off, or its recording has not begun", file->path);
    else if (!file->is_complete)
        warn(profile, "%s is cut off, or still being written: this is what it holds so far", file->path);
}

static size_t print_notices(struct profile *profile, enum capture_notice_level level)
{
    const struct catalog *catalog = &profile->catalog;
    size_t count = 0;
    for (size_t i = 1; i < catalog->notices.count; i++) {
        if (catalog->notices.items[i].level == level && count++ < MAX_NOTICES_SHOWN)
            warn(profile, "%s", catalog->notices.items[i].text);
    }
    if (count > MAX_NOTICES_SHOWN)
        warn(profile, "'ljprof info' shows %zu more", count - MAX_NOTICES_SHOWN);
    return count;
}

static void explain_empty(struct profile *profile)
{
    double seconds = (double)profile->duration / 1e9;
    if (profile->totals.unfiltered_weight && profile->selection.live) {
        warn(profile, "none of the selected allocations was still live at the end");
    } else if (profile->totals.unfiltered_weight) {
        warn(profile,
             "the filters leave no samples: 'ljprof info' lists the processes, threads and states "
             "of these %.2f s, and 'ljprof report --zones' the zones",
             seconds);
    } else if (print_notices(profile, CAPTURE_EMPTY_REASON)) {
        return;
    } else if (!profile->files.items[0].is_complete) {
        warn(profile, "there are no samples before the cut: a capture grows once a second");
    } else if (profile->mode == CAPTURE_MODE_ALLOC) {
        warn(profile,
             "there are no samples: Lua allocated too little in %.3f s. Run it for longer, or lower "
             "--alloc-interval",
             seconds);
    } else if (seconds * profile->frequency_hz < 100) {
        warn(profile,
             "there are no samples: %.3f s is too short a run at %u Hz. Run it for longer, or raise -F",
             seconds, profile->frequency_hz);
    } else {
        warn(profile,
             "there are no samples: the program used next to no CPU time in %.1f s. To see where it "
             "waits, record with --mode wall",
             seconds);
    }
}

void profile_print_warnings(struct profile *profile)
{
    for (size_t i = 0; i < profile->files.count; i++)
        warn_about_file(profile, &profile->files.items[i]);
    if (!profile->selection.own_notices)
        print_notices(profile, CAPTURE_WARNING);
    uint64_t lost = profile->counters.lost;
    if (lost)
        warn(profile,
             "%" PRIu64 " %s (%.1f%%) were lost because the recorder fell behind: record with a larger "
             "--buffer-size or a lower rate",
             lost, profile->mode == CAPTURE_MODE_ALLOC ? "bytes" : "samples",
             100 * (double)lost / (double)(lost + profile->totals.unfiltered_weight));
    if (!profile->totals.weight)
        explain_empty(profile);
}
