/* The page of `ljprof view`: cli/viewer/page with a profile inside. */
#include "cli/export/formats.h"
#include "cli/viewer/embedded.h"
#include "cli/viewer/page_data.h"

#include <string.h>

/* With no "<" in it, JSON cannot end its script element. One only ever occurs inside a string. */
static int write_without_markup(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", out);
        else
            fputc_unlocked(text[i], out);
    }
    return 0;
}

/* Writes the page up to a placeholder, and returns what follows that. */
static const char *write_up_to(FILE *out, const char *page, const char *placeholder)
{
    const char *found = strstr(page, placeholder);
    fwrite(page, 1, (size_t)(found - page), out);
    return found + strlen(placeholder);
}

int export_html(FILE *out, struct profile *profile)
{
    json_t *data = page_data(profile);
    const char *rest = write_up_to(out, embedded_page, "@STYLE@");
    fputs(embedded_page_style, out);
    rest = write_up_to(out, rest, "@PROFILE@");
    json_dump_callback(data, write_without_markup, out, JSON_COMPACT);
    rest = write_up_to(out, rest, "@SCRIPT@");
    fputs(embedded_page_script, out);
    fputs(rest, out);
    json_decref(data);
    return EXIT_DONE;
}
