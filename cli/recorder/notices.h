/* What people should know about a recording. It goes into the capture, and into the summary. */
#pragma once

#include "cli/recorder/recorder.h"

typedef void notice_visitor(void *context, enum capture_notice_level level, const char *text);

/* Whether most stacks are taken at the scheduler's tick. */
bool notices_timer_is_posix(const struct recorder *recorder);

void notices_each(const struct recorder *recorder, notice_visitor *visit, void *context);
void notices_explain_emptiness(const struct recorder *recorder, notice_visitor *visit, void *context);
