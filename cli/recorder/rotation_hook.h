/* Runs the --on-rotate command on one capture after another, beside the recorder. */
#pragma once

struct rotation_hook;

struct rotation_hook *rotation_hook_create(const char *command);
/* Takes `path` over. */
void rotation_hook_add(struct rotation_hook *hook, char *path);
/* Waits until every capture has had its turn. */
void rotation_hook_destroy(struct rotation_hook *hook);
