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

#include "inspect/layout/discover.h"
#include "tests/layout/print_description.h"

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
