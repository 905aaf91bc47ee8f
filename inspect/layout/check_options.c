#include "inspect/layout/check_options.h"

#include "inspect/layout/layout_file.h"

bool recording_options_check(const struct recording_options *options, struct option_error *error)
{
    if (options->on_rotate[0] && !options->rotate_milliseconds)
        return option_error_set(error,
                                "--on-rotate (LJPROF_ON_ROTATE) needs --rotate SECONDS (LJPROF_ROTATE)");
    if (options->settings.coroutines && options->settings.mode != SAMPLING_WALL)
        return option_error_set(error, "--coroutines (LJPROF_COROUTINES) needs --mode wall (LJPROF_MODE)");
    char cause[sizeof error->text];
    if (options->layout[0] && !layout_file_check(options->layout, cause, sizeof cause))
        return option_error_set(error, "%s", cause);
    return true;
}
