/* The page of `ljprof view`: cli/viewer/page with a profile inside. */
#include "cli/export/formats.h"
#include "cli/viewer/embedded.h"
#include "cli/viewer/page_data.h"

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

int export_html(FILE *out, struct profile *profile)
{
    json_t *data = page_data(profile);
    fputs(embedded_page_start, out);
    json_dump_callback(data, write_without_markup, out, JSON_COMPACT);
    fputs(embedded_page_end, out);
    json_decref(data);
    return EXIT_DONE;
}
