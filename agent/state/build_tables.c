#include "agent/state/build_tables.h"

#include "contract/session_store.h"

static struct build_tables *_Atomic all_tables[TARGET_MAX_VM_BUILDS];

struct build_tables *build_tables_at(size_t index)
{
    return all_tables[index];
}

void build_tables_set(size_t index, struct build_tables *tables)
{
    all_tables[index] = tables;
}

void agent_collect_maps(struct session *session)
{
    for (size_t i = 0; i < TARGET_MAX_VM_BUILDS; i++) {
        struct build_tables *tables = all_tables[i];
        if (!tables || tables->map_copied)
            continue;
        size_t index = own_view.builds[i].session_index;
        struct session_build *shared = &session->builds[index];
        if (shared->key != tables->key || shared->state != BUILD_ANALYSED ||
            atomic_exchange(&tables->map_copied, true))
            continue;
        struct stored_build *stored = store_map_build(session, index);
        if (!stored) {
            tables->map_copied = false;
            continue;
        }
        memcpy(&tables->map, &stored->map, sizeof tables->map);
        store_unmap_build(session, stored);
        own_view.builds[i].map = &tables->map;
    }
}
