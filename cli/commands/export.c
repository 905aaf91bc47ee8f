#include "cli/commands/commands.h"
#include "cli/export/formats.h"
#include "cli/export/output_file.h"
#include "cli/options/choices.h"

#include <unistd.h>

static int run_export(const struct arguments *arguments)
{
    const char *path = option_text(arguments, "output"), *name = option_text(arguments, "format");
    if (!path && !name)
        return usage_error(arguments, "there is nowhere to export to: give a file, as in -o flame.svg");
    const struct export_format *format = name ? export_format_named(name) : export_format_of_path(path);
    if (!format)
        return usage_error(arguments,
                           "the name %s does not tell the format: add --format " EXPORT_FORMAT_CHOICES, path);
    if (format->is_binary && is_standard_output(path) && isatty(STDOUT_FILENO))
        return usage_error(arguments, "%s is binary, and standard output is a terminal: give -o a file",
                           format->name);
    unsigned labels = option_choices(arguments, "labels"), none = choice_bits(EXPORT_LABEL_CHOICES, "none");
    if (labels && !format->write_with_labels)
        return usage_error(arguments, "--labels goes with pprof, and %s has no labels: leave it out",
                           format->name);
    if (labels & none && labels != none)
        return usage_error(arguments, "--labels none stands alone: give either that or the labels to keep");
    return export_captures(arguments, format, path);
}

static const struct option_spec export_options[] = {
    {.name = "output",
     .letter = 'o',
     .type = OPTION_FILE,
     .value_name = "OUT",
     .help = "The file to write; without it, or with -, standard output"},
    {.name = "format",
     .type = OPTION_CHOICE,
     .value_name = "FORMAT",
     .choices = EXPORT_FORMAT_CHOICES,
     .help = "html, svg, pprof, speedscope or firefox; without it, OUT's ending decides"},
    {.name = "labels",
     .type = OPTION_CHOICES,
     .value_name = "NAME,...",
     .choices = EXPORT_LABEL_CHOICES,
     .help = "Give pprof's samples only these labels"},
    {0},
};

const struct command export_command = {
    .name = "export",
    .summary = "Write a profile as a page, a picture, or for another tool",
    .usage = "[options] -o OUT [CAPTURE...]\n--format FORMAT [options] [CAPTURE...]",
    .description =
        "Writes the captures, or ljprof.data, in another format. Several captures merge.\n\n"
        "The endings that tell a format are .html for the page that 'ljprof view' opens, .svg for a "
        "flame graph, .pprof or .pb.gz for pprof, .speedscope.json for speedscope, and .firefox.json "
        "for the Firefox Profiler.",
    .groups =
        (const struct option_group[]){{.title = "Options", .options = export_options}, FILTERS_GROUP, {0}},
    .examples =
        (const struct example[]){
            {"ljprof export -o profile.html", "One file to attach to a ticket"},
            {"ljprof export --lua-only -o flame.svg", "A flame graph of the Lua frames"},
            {"ljprof export -o cpu.pb.gz web1.data web2.data", "Two captures, merged, for pprof"},
            {"ljprof export --labels state -o cpu.pb.gz",
             "For a profile store, which makes a series of each set of labels"},
            {0},
        },
    .operands = OPERANDS_FILES,
    .run = run_export,
};
