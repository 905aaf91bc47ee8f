/* Which source a recording takes its samples from. */
#pragma once

#include <sys/types.h>

#include "cli/options/command.h"
#include "contract/options.h"

enum sampler_choice {
    SAMPLER_AUTO,
    SAMPLER_AGENT,
    SAMPLER_OUTSIDE
};

#define SAMPLER_CHOICES "auto|agent|outside"
#define SAMPLER_OPTION                                                                                       \
    {                                                                                                        \
        .name = "sampler", .type = OPTION_CHOICE, .choices = SAMPLER_CHOICES, .default_value = "auto",       \
        .help = "Take samples with the agent, or from outside at 199 Hz; auto takes the agent where it can"  \
    }

/* The first option that is set and that only the agent can serve, or NULL. */
const char *option_that_needs_agent(const struct recording_options *options);

/* What the kernel starts for a program, or for a script. */
struct executable {
    char *path;
    char *loader;       /* empty for a static program; NULL if that cannot be told */
    bool is_privileged; /* setuid, setgid or with capabilities */
};
struct executable executable_of(const char *path);
void executable_deinit(struct executable *executable);

/* Why the agent cannot be preloaded into a program, as in "is linked statically"; or NULL. */
const char *why_program_takes_no_agent(const char *path, const char *agent);

/* Whether any process of the family may be sampled from outside. If not, `error` says why, and what to do. */
bool family_may_be_stopped(pid_t root, struct option_error *error);

/* Whether any process of the family has loaded the agent, as far as can be seen. */
bool family_has_agent(pid_t root);
