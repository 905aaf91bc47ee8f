#pragma once

#include "symbolize/trace/model/model.h"

/* Sets instructions and analysed. */
void code_analyse(struct trace *trace);
