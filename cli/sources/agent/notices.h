/* What people should know about the agents' recording. It goes into the capture, and into the summary. */
#pragma once

#include "cli/sources/agent/state.h"

/* Whether most stacks are taken at the scheduler's tick. */
bool notices_timer_is_posix(const struct agent_source *agent);

/* The rate that a throttled perf timer has reached, or 0. */
uint32_t notices_throttled_frequency(const struct agent_source *agent);

/* Whether a guardian should take over from the POSIX timer. */
bool notices_want_outside_clock(const struct agent_source *agent);

void notices_each(const struct source *source, notice_visitor *visit, void *context);
char *notices_explain_emptiness(const struct source *source);
