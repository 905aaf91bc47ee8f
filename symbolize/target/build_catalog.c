#include "symbolize/target/build_catalog.h"

#include <stdio.h>

#include "symbolize/interpreter/analysis.h"

static void describe(struct known_build *build, const struct lua_module *module, const char *layout_file)
{
    struct describe_options options = {.layout_file = layout_file, .without_child = true};
    if (!describe_vm(module, &options, &build->description))
        return;
    build->can_walk = interpreter_analyse(&build->description, &build->map);
    if (!build->can_walk)
        (void)snprintf(build->description.problem, sizeof build->description.problem,
                       "the interpreter of %s could not be analysed, so stacks hold native frames only: "
                       "report the build",
                       build->description.version);
}

const struct known_build *build_catalog_add(struct build_catalog *catalog, const struct lua_module *module)
{
    for (size_t i = 0; i < catalog->builds.count; i++)
        if (catalog->builds.items[i]->description.layout.fingerprint == module->fingerprint)
            return catalog->builds.items[i];
    if (catalog->builds.count > UINT8_MAX)
        return NULL;
    struct known_build *build = allocate(1, sizeof *build);
    build->index = (uint8_t)catalog->builds.count;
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
