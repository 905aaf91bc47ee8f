/* Preloaded into any program, this describes the first Lua that is loaded, and ends the program before it
 * starts.
 *
 *   DESCRIBE_LIBRARY=PATH   a library to load first
 *   DESCRIBE_RAW=PATH       also write the struct vm_description there
 *   DESCRIBE_LAYOUT=PATH    a layout file
 *   DESCRIBE_WITHOUT_CHILD=1
 *
 * It prints "name = value" lines, as a layout file has them. Exit status: 0 if Lua stacks can be walked,
 * 1 if not, 2 if there is no Lua. */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "contract/vm_state.h"
#include "inspect/layout/discover.h"
#include "inspect/layout/layout_members.h"

static void print_names(const char *kind, const char *names, size_t count, size_t stride)
{
    for (size_t i = 0; i < count; i++)
        if (names[i * stride])
            printf("%s.%zu = %s\n", kind, i, names + i * stride);
}

#define PRINT_NAMES(kind, table) print_names(kind, *(table), sizeof(table) / sizeof *(table), sizeof *(table))

static void print_description(const struct vm_description *description)
{
    const struct vm_layout *layout = &description->layout;
    printf("version = %s\nproblem = %s\n", description->version, description->problem);
    printf("fingerprint = %016" PRIx64 "\nfeatures = %u\nevidence = %u\n", layout->fingerprint,
           layout->features, description->evidence);
    for (const struct layout_member *member = layout_members; member->name; member++)
        printf("%s = %d\n", member->name, member_value(layout, member));
    for (size_t i = 0; i < VM_MAX_STATES; i++)
        printf("state.%zu = %s\n", i, vm_state_name(layout->states[i]));
    for (size_t i = 0; i < layout->handler_count; i++)
        printf("handler.%zu = %u\n", i, layout->handlers[i]);
    PRINT_NAMES("builtin", description->builtin_names);
    PRINT_NAMES("bytecode", description->opcode_names);
    PRINT_NAMES("ir", description->ir_opcode_names);
    PRINT_NAMES("trace_error", description->trace_errors);
}

static void write_raw(const char *path, const struct vm_description *description)
{
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(description, sizeof *description, 1, file) != 1 || fclose(file) != 0)
        perror(path);
}

static int find_first(struct dl_phdr_info *info, size_t size, void *module)
{
    (void)size;
    return find_lua_module(info, module);
}

__attribute__((constructor)) static void describe_host(void)
{
    static struct vm_description description;
    const char *library = getenv("DESCRIBE_LIBRARY");
    const char *raw_path = getenv("DESCRIBE_RAW");
    if (library && !dlopen(library, RTLD_NOW | RTLD_LOCAL))
        (void)fprintf(stderr, "%s\n", dlerror());
    struct lua_module module;
    if (!dl_iterate_phdr(find_first, &module))
        _exit(2);
    struct describe_options options = {.layout_file = getenv("DESCRIBE_LAYOUT"),
                                       .without_child = getenv("DESCRIBE_WITHOUT_CHILD") != NULL};
    bool walkable = describe_vm(&module, &options, &description);
    printf("interpreter = %" PRIu64 "\n", module.interpreter_start - module.image.bias);
    print_description(&description);
    if (raw_path)
        write_raw(raw_path, &description);
    (void)fflush(stdout);
    _exit(!walkable);
}
