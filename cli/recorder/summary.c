#include "cli/recorder/summary.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/allocate.h"
#include "cli/report/amounts.h"
#include "cli/terminal/message.h"

static void print_notice(void *context, enum capture_notice_level level, const char *text)
{
    (void)context;
    if (level == CAPTURE_WARNING)
        print_warning("%s", text);
}

/* For a command that people will paste into a shell. */
char *command_to_report(const char *path)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-";
    if (strcmp(path, "ljprof.data") == 0)
        return copy_text("ljprof report");
    if (strchr(path, '\''))
        return copy_text("ljprof report FILE");
    const char *quote = path[strspn(path, plain)] ? "'" : "";
    return format_text("ljprof report %s%s%s%s", quote, path[0] == '-' ? "./" : "", path, quote);
}

void print_recording_summary(const struct recorder *recorder)
{
    const struct ring_tally *tally = &recorder->sink.total;
    const char *path = recorder->output.shown;
    recorder->source->kind->each_notice(recorder->source, print_notice, NULL);
    if (tally->counts.lost && !recorder->source->explains_loss)
        print_warning(
            "%" PRIu64
            " samples were lost, because the recorder fell behind: raise --buffer-size, or lower -F",
            tally->counts.lost);
    if (!tally->weight) {
        char *reason = recorder->source->kind->explain_emptiness(recorder->source);
        print_warning("no samples: %s", reason);
        free(reason);
        return;
    }
    char *what = recorder->plan.options->settings.mode == SAMPLING_ALLOC
                     ? copy_text("allocations")
                     : format_text("%" PRIu64 " sample%s", tally->weight, tally->weight == 1 ? "" : "s");
    double seconds = (double)(recorder->end - recorder->start) / SECOND;
    struct short_text size = format_bytes(recorder->bytes);
    char *next = command_to_report(path);
    if (recorder->plan.options->rotate_milliseconds)
        print_message("wrote %s of %.1f s to %u capture%s named after %s (%s). Next: ljprof report FILE...",
                      what, seconds, recorder->captures, recorder->captures == 1 ? "" : "s", path, size.text);
    else if (recorder->output.is_stream)
        print_message("wrote %s of %.1f s to %s (%s)", what, seconds, path, size.text);
    else
        print_message("wrote %s of %.1f s to %s (%s). Next: %s", what, seconds, path, size.text, next);
    free(next);
    free(what);
}
