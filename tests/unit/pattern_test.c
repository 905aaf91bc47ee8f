#include <regex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include "base/allocate.h"
#include "cli/support/pattern.h"

#include <cmocka.h>

static const char *const subjects[] = {"",     "a",  "aa", "ab",   "ba b", "b-a", "d", "[gc]",
                                       "a\\b", "a)", "a{", "aab.", "]",    "^",   "é"};

/* Returns whether libc takes the pattern. */
static bool assert_same_as_libc(const char *text)
{
    regex_t reference;
    if (regcomp(&reference, text, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    char *error = NULL;
    struct pattern *pattern = pattern_create(text, &error);
    if (!pattern)
        fail_msg("%s is refused: %s", text, error);
    for (size_t i = 0; i < COUNT_OF(subjects); i++)
        if (pattern_matches(pattern, subjects[i]) != (regexec(&reference, subjects[i], 0, NULL, 0) == 0))
            fail_msg("%s and libc disagree on '%s'", text, subjects[i]);
    pattern_free(pattern);
    regfree(&reference);
    return true;
}

static void every_pattern_of_three_pieces_means_what_it_does_to_libc(void **state __attribute__((unused)))
{
    static const char *const pieces[] = {
        "",      "a",     "b",           ".",     "*",         "+",      "?",   "|",     "(",
        ")",     "[",     "]",           "^",     "$",         "-",      "\\",  "{2}",   "{,1}",
        "{1,}",  "}",     "\\d",         "\\w",   "\\<",       "\\>",    "\\b", "(a|b)", "[^a]",
        "[\\b]", "[]a-]", "[[:alpha:]]", "[:a:]", "[[.a.]-c]", "\\[gc]", "é"};
    size_t count = COUNT_OF(pieces), compared = 0;
    for (size_t i = 0; i < count * count * count; i++) {
        char *text =
            format_text("%s%s%s", pieces[i % count], pieces[i / count % count], pieces[i / count / count]);
        compared += assert_same_as_libc(text);
        free(text);
    }
    assert_true(compared > count * count * count / 2);
    assert_true(assert_same_as_libc("(a)\\1b") && assert_same_as_libc("^a*+a$"));
}

static void a_mistake_is_refused(void **state __attribute__((unused)))
{
    static const char *const mistakes[] = {"(",     "[a",        "*a",  "a\\",      "a{",
                                           "(?i)a", "(*ACCEPT)", "\\1", "[[:no:]]", "((a{999}){999}){999}"};
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        char *error = NULL;
        assert_null(pattern_create(mistakes[i], &error));
        assert_non_null(error);
        free(error);
    }
}

static void only_back_references_make_a_short_pattern_too_costly(void **state __attribute__((unused)))
{
    const char *subject = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-b";
    struct pattern *plain = pattern_create("^(a|aa)*(b|-b)?c?b$|(a*)*-b", &(char *){0});
    struct pattern *referring = pattern_create("^(a*)*\\1b", &(char *){0});
    assert_true(pattern_matches(plain, subject));
    assert_false(pattern_matches(plain, "ac"));
    assert_null(pattern_if_too_costly(plain));
    assert_false(pattern_matches(referring, subject));
    assert_non_null(pattern_if_too_costly(referring));
    pattern_free(plain);
    pattern_free(referring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pattern_of_three_pieces_means_what_it_does_to_libc),
        cmocka_unit_test(a_mistake_is_refused),
        cmocka_unit_test(only_back_references_make_a_short_pattern_too_costly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
