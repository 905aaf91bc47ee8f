#pragma once

/* Rewrites an extended regular expression, as glibc reads it, for PCRE2. That library's own converter knows
 * neither GNU's escapes nor back references. The caller frees the result. Returns NULL and sets `problem` for
 * a mistake that PCRE2 would read as something else. */
char *perl_syntax_of(const char *pattern, const char **problem);
