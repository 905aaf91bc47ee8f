#pragma once

#include "symbolize/trace/model/model.h"

/* Sets ir_points. */
void ir_points_find(struct trace *trace);
