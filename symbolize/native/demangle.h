#pragma once

/* The readable form of a C++ symbol, or a copy of any other. The caller frees it. */
char *demangle(const char *symbol);
