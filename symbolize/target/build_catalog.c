#include "symbolize/target/build_catalog.h"

#include <stdio.h>

#include "inspect/layout/learn.h"
#include "symbolize/interpreter/analysis.h"

static void describe(struct known_build *build, const struct lua_module *module, const char *layout_file)
{
    struct describe_options options = {.layout_file = layout_file, .without_child = true, .will_learn = true};
    if (!describe_vm(module, &options, &build->description))
        return;
    build->can_walk = interpreter_analyse(&build->description, &build->map);
    if (!build->can_walk)
        (void)snprintf(build->description.problem, sizeof build->description.problem,
                       "the interpreter of %s could not be analysed, so stacks hold native frames only: "
                       "report the build",
                       build->description.version);
}

struct known_build *build_catalog_add(struct build_catalog *catalog, const struct lua_module *module)
{
    for (size_t i = 0; i < catalog->builds.count; i++)
        if (catalog->builds.items[i]->description.layout.fingerprint == module->fingerprint)
            return catalog->builds.items[i];
    if (catalog->first_index + catalog->builds.count > UINT8_MAX)
        return NULL;
    struct known_build *build = allocate(1, sizeof *build);
    build->index = (uint8_t)(catalog->first_index + catalog->builds.count);
    describe(build, module, catalog->layout_file);
    *ARRAY_PUSH(catalog->builds) = build;
    return build;
}

void build_catalog_deinit(struct build_catalog *catalog)
{
    for (size_t i = 0; i < catalog->builds.count; i++)
        free(catalog->builds.items[i]);
    free(catalog->builds.items);
}

/* A fork's own builtins may be loaded at any time. */
static bool has_new_builtin(struct known_build *build, const struct stack *stack)
{
    bool is_new = false;
    for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        uint32_t id = frame->position;
        if (frame->kind == FRAME_BUILTIN && id < VM_MAX_BUILTINS &&
            !build->description.builtin_names[id][0] && !build->has_sought[id])
            is_new = build->has_sought[id] = true;
    }
    return is_new;
}

bool known_build_learn(struct known_build *build, struct reader *memory, const struct stack *stack)
{
    struct vm_description *description = &build->description;
    bool has_changed = false;
    if ((has_new_builtin(build, stack) || !build->knows_builtins) &&
        (description->layout.features & VM_FEATURE_HEAP_NAMES)) {
        has_changed = learn_builtins(description, memory, stack->build->interpreter_start, stack->global);
        build->knows_builtins |= has_changed;
    }
    return (needs_snapshot_format(description) &&
            learn_snapshot_format(description, memory, stack->global)) ||
           has_changed;
}
