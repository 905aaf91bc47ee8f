#include "symbolize/native/identity.h"

#include <string.h>

struct module_identity module_identity_of(const struct record_module *record)
{
    struct module_identity identity = {0};
    if (record->checked_size && record->checked_size <= MODULE_CHECKED_BYTES) {
        identity.check = record->check;
        identity.checked_size = record->checked_size;
    }
    if (record->build_id_size <= MODULE_MAX_BUILD_ID) {
        identity.build_id_size = record->build_id_size;
        memcpy(identity.build_id, record->build_id, record->build_id_size);
    }
    return identity;
}
