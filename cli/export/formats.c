#include "cli/export/formats.h"

#include "cli/export/output_file.h"

#include <string.h>
#include <strings.h>

static const struct export_format formats[] = {
    {"html", {".html", ".htm"}, export_html, false, NULL},
    {"svg", {".svg"}, export_svg, false, NULL},
    {"pprof", {".pprof", ".pprof.gz", ".pb.gz"}, export_pprof, true, export_pprof_with_labels},
    {"speedscope", {"speedscope.json", ".speedscope"}, export_speedscope, false, NULL},
    {"firefox", {"firefox.json", "gecko.json"}, export_firefox, false, NULL},
};

const struct export_format *export_format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

const struct export_format *export_format_of_path(const char *path)
{
    size_t length = strlen(path);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        for (const char *const *ending = formats[i].endings; *ending; ending++)
            if (length >= strlen(*ending) && strcasecmp(path + length - strlen(*ending), *ending) == 0)
                return &formats[i];
    return NULL;
}

int check_ending(const struct arguments *arguments, const char *path, const char *written)
{
    const struct export_format *meant = path ? export_format_of_path(path) : NULL;
    const struct export_format *format = export_format_named(written);
    if (!meant || meant == format)
        return EXIT_DONE;
    return usage_error(arguments, "%s writes %s, and the name %s means %s: end it with %s",
                       arguments->command->name, format->name, path, meant->name, format->endings[0]);
}

int export_captures(const struct arguments *arguments, const struct export_format *format, const char *path)
{
    struct profile profile;
    struct output_file output;
    unsigned labels = option_choices(arguments, "labels");
    int status = profile_load_arguments(&profile, arguments, SELECT_KEEP_LINES | SELECT_FOLD_INTERNALS);
    if (status == EXIT_DONE)
        status = output_file_open(&output, path);
    if (status == EXIT_DONE)
        status =
            output_file_close(&output, labels ? format->write_with_labels(output.stream, &profile, labels)
                                              : format->write(output.stream, &profile));
    profile_deinit(&profile);
    return status;
}
