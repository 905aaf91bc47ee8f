/* Gives IR instructions their points in the bytecode. The trace has IR, and its snapshots are resolved. */
#pragma once

#include "symbolize/trace/model/model.h"

/* Replays as little as it can. `ref` may be one past the last, for the code after it. */
struct point ir_point(struct trace *trace, uint32_t ref);

/* All that is true of the instructions in `span` that have code. */
struct point ir_span_point(struct trace *trace, struct ir_span span);

/* Replays the whole trace in one search, which is cheaper than asking for every point. */
void ir_points_find_all(struct trace *trace);
