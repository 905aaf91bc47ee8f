#include "cli/support/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/allocate.h"
#include "cli/support/perl_syntax.h"

enum {
    MAX_STEPS = 50000, /* from one place in one subject: a millisecond or so */
    MAX_HEAP_KILOBYTES = 16 << 10,
    WORKSPACE_SIZE = 4096 /* for about 600 states at once */
};

struct pattern {
    char *text;
    pcre2_code *code;
    pcre2_match_data *result;
    pcre2_match_context *limits;
    bool backtracks_too_much, is_too_costly;
};

struct pattern *pattern_create(const char *text, char **error)
{
    const char *problem = NULL;
    char *translation = perl_syntax_of(text, &problem);
    if (!translation) {
        *error = copy_text(problem);
        return NULL;
    }
    int status = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)translation, PCRE2_ZERO_TERMINATED,
                                     PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY, &status, &(size_t){0}, NULL);
    free(translation);
    if (!code) {
        char message[160];
        pcre2_get_error_message(status, (PCRE2_UCHAR *)message, sizeof message);
        *error = copy_text(message);
        return NULL;
    }
    struct pattern *pattern = allocate(1, sizeof *pattern);
    *pattern = (struct pattern){.text = copy_text(text),
                                .code = code,
                                .result = allocated_or_exit(pcre2_match_data_create(1, NULL)),
                                .limits = allocated_or_exit(pcre2_match_context_create(NULL))};
    pcre2_set_match_limit(pattern->limits, MAX_STEPS);
    pcre2_set_heap_limit(pattern->limits, MAX_HEAP_KILOBYTES);
    return pattern;
}

void pattern_free(struct pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_code_free(pattern->code);
    pcre2_match_data_free(pattern->result);
    pcre2_match_context_free(pattern->limits);
    free(pattern->text);
    free(pattern);
}

/* Backtracking is fastest for usual patterns, and the only way for back references. Those such as `(a|aa)*b`
 * need the other matcher, which follows all ways at once. */
bool pattern_matches(struct pattern *pattern, const char *subject)
{
    PCRE2_SPTR bytes = (PCRE2_SPTR)subject;
    int status = PCRE2_ERROR_NOMATCH;
    if (!pattern->backtracks_too_much) {
        status = pcre2_match(pattern->code, bytes, strlen(subject), 0, 0, pattern->result, pattern->limits);
        pattern->backtracks_too_much = status < PCRE2_ERROR_NOMATCH;
    }
    if (pattern->backtracks_too_much && !pattern->is_too_costly) {
        int workspace[WORKSPACE_SIZE];
        status = pcre2_dfa_match(pattern->code, bytes, strlen(subject), 0, PCRE2_DFA_SHORTEST,
                                 pattern->result, pattern->limits, workspace, WORKSPACE_SIZE);
        pattern->is_too_costly = status < PCRE2_ERROR_NOMATCH;
    }
    return status >= 0;
}

const char *pattern_if_too_costly(const struct pattern *pattern)
{
    return pattern->is_too_costly ? pattern->text : NULL;
}
