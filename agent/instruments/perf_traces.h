/* Names a VM's traces for Linux perf. */
#pragma once

#include "agent/instruments/attachment.h"

/* Names the existing traces, once per recording and process. */
void perf_traces_name_all(struct attachment *attachment);

void perf_traces_name_new(struct attachment *attachment, uint32_t number);
