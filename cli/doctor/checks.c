#include "cli/doctor/checks.h"

#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/support/shell_status.h"
#include "cli/terminal/text.h"

__attribute__((format(printf, 3, 0))) static void set_text(json_t *check, const char *key, const char *format,
                                                           va_list values)
{
    char *printable = format_printable_list(format, values);
    json_object_set_new(check, key, json_string(printable));
    free(printable);
}

json_t *add_check(json_t *checks, const char *name, enum check_status status, const char *format, ...)
{
    json_t *check = json_pack("{s:s, s:s, s:n, s:n}", "name", name, "status", check_status_name(status),
                              "summary", "next_step");
    va_list values;
    va_start(values, format);
    set_text(check, "summary", format, values);
    va_end(values);
    json_array_append_new(checks, check);
    return check;
}

void set_next_step(json_t *check, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    set_text(check, "next_step", format, values);
    va_end(values);
}

static volatile sig_atomic_t running_child;

/* The terminal sends its own signals to the child as well. */
static void pass_on(int number, siginfo_t *origin, void *context)
{
    (void)context;
    if (running_child > 0 && origin->si_code != SI_KERNEL)
        kill(running_child, number);
}

/* Ctrl-C ends the child only, so that there is still a verdict on a server. */
static int wait_for(pid_t child)
{
    static const int endings[] = {SIGINT, SIGTERM};
    struct sigaction before[2];
    running_child = child;
    for (size_t i = 0; i < 2; i++)
        sigaction(endings[i],
                  &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART},
                  &before[i]);
    int status = 0;
    waitpid(child, &status, 0);
    running_child = 0;
    for (size_t i = 0; i < 2; i++)
        sigaction(endings[i], &before[i], NULL);
    return shell_status(status);
}

int run_to_end(char *const *words, int output, int errors)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    pid_t child = 0;
    int error = posix_spawnp(&child, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error ? EXIT_NOT_FOUND : wait_for(child);
}
