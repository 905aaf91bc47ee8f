/* Where `-o FILE` goes. A file appears whole or not at all, so a failure leaves the old one as it was. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct output_file {
    FILE *stream;
    const char *path;
    char *final_path, *temporary_path; /* NULL for standard output, a pipe or a device */
};

/* NULL and "-" also mean standard output. Nothing else may then be printed there. */
bool is_standard_output(const char *path);

/* A capture is never replaced.
 * Returns an exit status, having printed the error. After an error there is nothing to close. */
int output_file_open(struct output_file *output, const char *path);

/* Puts the file in its place if `status` is EXIT_DONE, else discards it. Returns the status after that. */
int output_file_close(struct output_file *output, int status);
