/* Runs the --on-rotate command on one capture after another, beside the recorder. */
#pragma once

struct rotation_hook;

/* The commands get the processors that the caller has now. */
struct rotation_hook *rotation_hook_create(const char *command);
/* Takes ownership of `path`. */
void rotation_hook_add(struct rotation_hook *hook, char *path);
/* Waits until the command has run on every capture. */
void rotation_hook_destroy(struct rotation_hook *hook);
