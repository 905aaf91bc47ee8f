/* The formats of `ljprof export`. A new one is a file with its writer, and a row in formats.c. */
#pragma once

#include "cli/profile/profile.h"

/* Writes a profile that keeps lines. Returns an exit status, having printed the error; the caller checks
 * the stream. */
typedef int export_writer(FILE *out, struct profile *profile);
export_writer export_html, export_svg, export_pprof, export_speedscope, export_firefox;

/* The same, with only some of the labels: a bit for each of EXPORT_LABEL_CHOICES. */
typedef int labelled_export_writer(FILE *out, struct profile *profile, unsigned labels);
labelled_export_writer export_pprof_with_labels;

#define EXPORT_LABEL_CHOICES "state|pid|tid|thread|zone|trace|cpu|none"

struct export_format {
    const char *name;
    const char *endings[4]; /* of the file names that mean this format; NULL ends them */
    export_writer *write;
    bool is_binary;
    labelled_export_writer *write_with_labels; /* NULL if the format has no labels */
};

#define EXPORT_FORMAT_CHOICES "html|svg|pprof|speedscope|firefox"

/* Both return NULL if there is none. */
const struct export_format *export_format_named(const char *name);
const struct export_format *export_format_of_path(const char *path);

/* For a command that writes one format only: refuses a name that means another. `path` may be NULL.
 * Returns an exit status, having printed the error. */
int check_ending(const struct arguments *arguments, const char *path, const char *written);

/* Reads the captures that `arguments` name and writes them to `path`, as output_file_open() takes it.
 * Returns an exit status, having printed the error. */
int export_captures(const struct arguments *arguments, const struct export_format *format, const char *path);
