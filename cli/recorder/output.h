/* The file that a capture goes to. It is private to its owner, and locked while it is written. */
#pragma once

#include "contract/options.h"

struct output {
    char *path;     /* absolute */
    char *shown;    /* as the user knows it */
    int descriptor; /* -1 while there is none */
    bool is_stream; /* a pipe, a device or the caller's descriptor: never renamed */
    bool is_held;   /* the bytes are in memory, and no file has been touched */
};

/* The number behind /dev/stdout, /dev/stderr or /dev/fd/N, such as a shell's >(command). Else -1. */
int output_descriptor_named(const char *path);
bool output_can_use(int descriptor);

void output_init(struct output *output, const char *path);
void output_deinit(struct output *output);

/* Keeps an existing file as PATH.old, and follows no symbolic link. A file that another recorder is writing
 * is an error. */
bool output_open(struct output *output, struct option_error *error);

/* Starts the capture in memory, after checking that the file could be created. */
bool output_hold(struct output *output, struct option_error *error);
/* Moves what is held to the file, under the same descriptor. If another recorder is writing that file, `pid`
 * goes into the name. */
bool output_release(struct output *output, int pid, struct option_error *error);

/* Renames the finished file after the time it began. Returns the new path, or NULL. */
char *output_put_aside(struct output *output, uint64_t start_unix_nanoseconds, struct option_error *error);

void output_close(struct output *output);
