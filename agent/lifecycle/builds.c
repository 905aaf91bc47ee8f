#include "agent/lifecycle/builds.h"

#include "agent/instruments/instruments.h"
#include "agent/lifecycle/identity.h"
#include "agent/lifecycle/recorder_link.h"
#include "agent/state/build_tables.h"
#include "agent/state/pages.h"
#include "agent/state/process.h"
#include "contract/session_store.h"
#include "inspect/layout/discover.h"

/* Parallel to the build tables and own_view.builds. An entry stays reserved for its build after that is
 * unloaded, because a handler may still be reading it. */
static struct found_lua {
    struct lua_module module;
    bool loaded, seen_in_scan, entered, is_executable, is_readable;
} found[TARGET_MAX_VM_BUILDS];

/* The loader appends to its module list, so unless a module was unloaded, only the end is new. */
struct scan {
    size_t position, known;
    unsigned long long unloads;
    bool incomplete;
};

static uint64_t key_of(const struct lua_module *module)
{
    return module->fingerprint | 1;
}

static struct found_lua *entry_for(const struct lua_module *module)
{
    struct found_lua *end = found + TARGET_MAX_VM_BUILDS;
    for (struct found_lua *lua = found; lua < end; lua++)
        if (lua->loaded && lua->module.image.start == module->image.start &&
            key_of(&lua->module) == key_of(module))
            return lua;
    for (struct found_lua *lua = found; lua < end; lua++)
        if (!lua->module.kind || (!lua->loaded && key_of(&lua->module) == key_of(module)))
            return lua;
    note_problem(PROBLEM_TOO_MANY_BUILDS);
    return NULL;
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct scan *scan = argument;
    if (info->dlpi_subs != scan->unloads) {
        scan->unloads = info->dlpi_subs;
        scan->known = 0;
        for (size_t i = 0; i < TARGET_MAX_VM_BUILDS; i++)
            found[i].seen_in_scan = false;
    }
    struct lua_module module;
    if (scan->position++ < scan->known || !find_lua_module(info, &module))
        return 0;
    if (!module_in_self_is_relocated(module.image.start)) {
        scan->incomplete = true; /* another thread is still loading it */
        return 0;
    }
    struct found_lua *lua = entry_for(&module);
    if (lua) {
        lua->module = module;
        lua->loaded = lua->seen_in_scan = true;
        lua->is_executable = scan->position == 1;
    }
    return 0;
}

bool builds_scan(void)
{
    static struct scan scan;
    scan.known = scan.incomplete ? 0 : scan.position;
    scan.position = 0;
    scan.incomplete = false;
    dl_iterate_phdr(visit_module, &scan);

    bool any_new = false;
    for (size_t i = 0; i < TARGET_MAX_VM_BUILDS; i++) {
        if (!found[i].seen_in_scan) {
            found[i].loaded = found[i].entered = false;
            own_view.builds[i].interpreter_start = 0;
        }
        any_new |= found[i].loaded && !found[i].entered;
    }
    return any_new;
}

static bool copy_shared_description(struct session *session, uint64_t key, struct vm_description *out)
{
    for (size_t i = 0; session && i < SESSION_MAX_BUILDS && session->builds[i].key; i++) {
        struct session_build *shared = &session->builds[i];
        struct stored_build *stored =
            shared->key == key && shared->state != BUILD_EMPTY ? store_map_build(session, i) : NULL;
        if (stored) {
            *out = stored->description;
            store_unmap_build(session, stored);
            return true;
        }
    }
    return false;
}

static void publish_description(struct session *session, size_t index,
                                const struct vm_description *description)
{
    struct stored_build *stored = store_map_build(session, index);
    if (stored)
        stored->description = *description;
    else
        atomic_fetch_or(&session->problems, PROBLEM_NO_MEMORY);
    store_unmap_build(session, stored);
    session->builds[index].state = BUILD_DESCRIBED;
    session_wake(&session->doorbell);
}

static bool describe(size_t index, struct session *session, const char *layout_file)
{
    struct build_tables *tables = pages_map(sizeof *tables);
    if (!tables)
        return false;
    struct found_lua *lua = &found[index];
    if (copy_shared_description(session, key_of(&lua->module), &tables->description)) {
        lua->is_readable = tables->description.layout.features & VM_FEATURE_LUA_STACKS;
    } else {
        struct describe_options options = {.layout_file = layout_file[0] ? layout_file : NULL};
        lua->is_readable = describe_vm(&lua->module, &options, &tables->description);
    }
    tables->key = key_of(&lua->module);
    build_tables_set(index, tables);
    return true;
}

static void share(size_t index, struct session *session)
{
    const struct build_tables *build = build_tables_at(index);
    session->listing_offset = identity_listing_offset();
    if (found[index].is_executable)
        session->lua_seen = true;
    for (size_t slot = 0; slot < SESSION_MAX_BUILDS; slot++) {
        struct session_build *shared = &session->builds[slot];
        uint64_t key = 0;
        if (atomic_compare_exchange_strong(&shared->key, &key, build->key)) {
            publish_description(session, slot, &build->description);
        } else if (key != build->key) {
            continue;
        }
        own_view.builds[index].session_index = (uint8_t)slot;
        return;
    }
    found[index].is_readable = false;
    own_view.builds[index].interpreter_start = 0;
    atomic_fetch_or(&session->problems, PROBLEM_TOO_MANY_BUILDS);
}

static void enter_in_view(size_t index)
{
    struct found_lua *lua = &found[index];
    struct vm_build *build = &own_view.builds[index];
    lua->entered = true;
    if (!lua->is_readable)
        return;
    build->layout = &build_tables_at(index)->description.layout;
    build->module_start = lua->module.image.start;
    build->module_end = lua->module.image.end;
    build->interpreter_start = lua->module.interpreter_start;
    own_view.module_generation++;
    instruments_add_build(build, &lua->module);
}

void builds_describe(struct session *session, const char *layout_file)
{
    for (size_t i = 0; i < TARGET_MAX_VM_BUILDS; i++) {
        if (!found[i].loaded || (!build_tables_at(i) && !describe(i, session, layout_file)))
            continue;
        if (session)
            share(i, session);
        if (!found[i].entered)
            enter_in_view(i);
    }
}

static bool maps_are_settled(struct session *session, uint32_t unused)
{
    (void)unused;
    for (size_t i = 0; i < TARGET_MAX_VM_BUILDS; i++) {
        const struct vm_build *build = &own_view.builds[i];
        if (build->interpreter_start && !build->map &&
            session->builds[build->session_index].state < BUILD_ANALYSED)
            return session->recorder_state != RECORDER_RUNNING;
    }
    return true;
}

void builds_await_maps(struct session *session)
{
    recorder_link_await(session, maps_are_settled, 0);
    agent_collect_maps(session);
}
