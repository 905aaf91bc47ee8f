#include "cli/viewer/page_data.h"

void page_add_jit(json_t *page, struct profile *profile)
{
    (void)profile;
    json_object_update_new(page, json_pack("{s[] s[] s[]}", "traces", "aborts", "findings"));
}
