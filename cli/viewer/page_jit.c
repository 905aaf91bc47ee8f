#include "cli/report/view.h"
#include "cli/viewer/page_data.h"

void page_add_jit(json_t *page, struct profile *profile)
{
    struct report report = {.profile = profile};
    json_object_update_new(
        page, json_pack("{s[] so s[]}", "traces", "aborts", aborts_view.compute(&report), "findings"));
}
