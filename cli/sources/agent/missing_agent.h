#pragma once

/* Why a program that was started with `agent` preloaded did not load it. The caller frees the text. */
char *explain_missing_agent(const char *program, const char *agent);
