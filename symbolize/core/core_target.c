#include "symbolize/core/core_target.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "symbolize/core/core_guesses.h"

enum {
    MOST_NAMED_FILES = 4
};

static void warn_if_cut_off(struct core_target *core)
{
    const struct core_file *file = &core->file;
    if (file->whole_size <= file->size)
        return;
    *ARRAY_PUSH(core->warnings) =
        format_text("the core is cut off: it has %" PRIu64 " of its %" PRIu64
                    " bytes, so %s. For a whole one, check the free "
                    "space and 'ulimit -c'",
                    file->size, file->whole_size,
                    core->memory.modules.count && file->threads.count
                        ? "what lay in the rest is left out, or shown as unknown"
                        : "its list of threads and files, which gcore writes last, is missing. If LuaJIT is "
                          "in the executable, --exe gives the Lua stacks that remain");
}

static void warn_of_executable(struct core_target *core, const struct core_module *module)
{
    if (module->state == CORE_MODULE_MISSING)
        *ARRAY_PUSH(core->warnings) = format_text(
            "the executable %s cannot be opened, so its frames have no names and their callers may be "
            "missing: give it with --exe, or its file system with --root",
            module->source);
    else if (module->state == CORE_MODULE_DIFFERS)
        *ARRAY_PUSH(core->warnings) = format_text(
            "%s is not the executable that was running, and is not used, so that program's frames have "
            "no names and their callers may be missing: give the right build with --exe",
            module->source);
}

static void warn_of_files(struct core_target *core, enum core_module_state state, const char *what)
{
    char *names = copy_text("");
    size_t count = 0;
    for (size_t i = 0; i < core->memory.modules.count; i++) {
        const struct core_module *module = &core->memory.modules.items[i];
        if (module->state != state || (module->is_executable && state != CORE_MODULE_UNCHECKED) ||
            ++count > MOST_NAMED_FILES + 1)
            continue;
        char *longer = format_text("%s%s%s", names, count > 1 ? ", " : "",
                                   count > MOST_NAMED_FILES ? "and more" : module->source);
        free(names);
        names = longer;
    }
    if (count)
        *ARRAY_PUSH(core->warnings) = format_text("%s (%s)", what, names);
    free(names);
}

static void list_modules(struct core_target *core)
{
    struct target *target = &core->remote.target;
    for (size_t i = 0; i < core->memory.modules.count; i++) {
        const struct core_module *module = &core->memory.modules.items[i];
        remote_target_list_module(&core->remote, module->start, module->path);
        if (module->is_executable && !*target->executable) {
            (void)snprintf(target->executable, sizeof target->executable, "%s", module->path);
            warn_of_executable(core, module);
        }
    }
    if (core->file.vdso)
        remote_target_list_module(&core->remote, core->file.vdso, "linux-vdso.so.1");
    remote_target_end_listing(&core->remote);
    warn_of_files(
        core, CORE_MODULE_MISSING,
        "libraries are missing, so their frames have no names and their callers may be missing: give the "
        "process's file system with --root");
    warn_of_files(
        core, CORE_MODULE_DIFFERS,
        "libraries differ from those that were loaded, and are not used: give the process's file system "
        "with --root");
    warn_of_files(
        core, CORE_MODULE_UNCHECKED,
        "the core lacks the headers of some files, so they could not be checked: their frames are right "
        "only if they have not changed since");
}

char *core_target_open(struct core_target *core, const char *path, struct core_search search)
{
    *core = (struct core_target){.search = search};
    char *error = core_file_open(&core->file, path);
    const char *given[] = {search.executable, search.root};
    for (size_t i = 0; !error && i < COUNT_OF(given); i++)
        if (given[i] && access(given[i], R_OK) != 0)
            error = format_text("cannot open %s: %s", given[i], strerror(errno));
    if (error)
        return error;
    if (!core->file.mappings.count && search.executable)
        core_place_executable(&core->file, search.executable);
    core_memory_init(&core->memory, &core->file, search);
    core_reader_init(&core->reader, &core->memory);
    remote_target_init(&core->remote, &core->reader);
    /* Only for finding source, which is used only if it matches the bytecode. */
    char *directory = core_likely_directory(&core->file, path);
    (void)snprintf(core->remote.target.directory, sizeof core->remote.target.directory, "%s", directory);
    free(directory);
    warn_if_cut_off(core);
    list_modules(core);
    return NULL;
}

void core_target_close(struct core_target *core)
{
    for (size_t i = 0; i < core->warnings.count; i++)
        free(core->warnings.items[i]);
    free(core->warnings.items);
    remote_target_deinit(&core->remote);
    core_memory_deinit(&core->memory);
    core_file_close(&core->file);
}

void core_target_find_vms(struct core_target *core, found_vm_list *vms)
{
    for (size_t i = 0; i < core->file.segments.count; i++) {
        const struct core_segment *segment = &core->file.segments.items[i];
        uint64_t in_file = segment->offset < core->file.size ? core->file.size - segment->offset : 0;
        uint64_t size = segment->dumped_size < in_file ? segment->dumped_size : in_file;
        if (segment->is_writable)
            vm_search_builds(&core->reader, &core->remote.target,
                             (struct address_range){segment->start, segment->start + size}, vms);
    }
}
