/* Names a VM's traces for Linux perf. */
#pragma once

#include "agent/instruments/attachment.h"

/* Names those that exist, once for each recording and process. */
void perf_traces_name_all(struct attachment *attachment);

void perf_traces_name_new(struct attachment *attachment, uint32_t number);
