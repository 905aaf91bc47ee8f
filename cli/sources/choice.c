#include "cli/sources/choice.h"

#include <sys/xattr.h>
#include <unistd.h>

#include "cli/sources/processes.h"
#include "symbolize/native/elf_file.h"
#include "symbolize/process/trace_refusal.h"

const char *option_that_needs_agent(const struct recording_options *options)
{
    const struct recording_settings *settings = &options->settings;
    const struct {
        bool is_set;
        const char *name;
    } needs[] = {{settings->mode == SAMPLING_ALLOC, "--mode alloc"},
                 {settings->precise, "--precise"},
                 {settings->jit_events, "--jit-events"},
                 {settings->zone_times, "--zone-times"},
                 {settings->perf_map, "--perf-map"},
                 {settings->jitdump, "--jitdump"}};
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (needs[i].is_set)
            return needs[i].name;
    return NULL;
}

static char *loader_of(const char *path)
{
    struct elf_file file;
    GElf_Phdr segment;
    /* The loader, run as a program, has no loader itself. */
    if (strstr(path, "/ld-linux") || strstr(path, "/ld.so") || !elf_file_open(&file, NULL, path))
        return NULL;
    const uint8_t *name = elf_file_segment(&file, PT_INTERP, &segment)
                              ? elf_file_bytes(&file, segment.p_vaddr, segment.p_filesz)
                              : NULL;
    char *loader = name ? copy_bytes(name, segment.p_filesz) : copy_text("");
    elf_file_close(&file);
    return loader;
}

static bool is_privileged(const char *path)
{
    struct stat status;
    return (stat(path, &status) == 0 && status.st_mode & (S_ISUID | S_ISGID)) ||
           getxattr(path, "security.capability", NULL, 0) > 0;
}

struct executable executable_of(const char *path)
{
    char line[256] = "";
    FILE *file = fopen(path, "re");
    bool is_script = file && fgets(line, sizeof line, file) && strncmp(line, "#!", 2) == 0;
    if (file)
        (void)fclose(file);
    char *interpreter = line + 2 + strspn(line + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    path = is_script ? interpreter : path;
    return (struct executable){copy_text(path), loader_of(path), is_privileged(path)};
}

void executable_deinit(struct executable *executable)
{
    free(executable->path);
    free(executable->loader);
}

/* musl's symbols have no versions. */
static bool is_for_glibc(const char *agent)
{
    struct elf_file file;
    GElf_Shdr header;
    if (!elf_file_open(&file, NULL, agent))
        return true;
    bool has_versions = elf_file_section(&file, ".gnu.version_r", &header);
    elf_file_close(&file);
    return has_versions;
}

const char *why_program_takes_no_agent(const char *path, const char *agent)
{
    struct executable executable = executable_of(path);
    const char *reason = NULL;
    /* A traced program would lose its privileges if it started itself again. */
    const char *loader = executable.is_privileged ? NULL : executable.loader;
    if (loader && !loader[0])
        reason = "is linked statically";
    else if (loader && (strstr(loader, "musl") != NULL) == is_for_glibc(agent))
        reason = "uses another C library than this build of ljprof";
    executable_deinit(&executable);
    return reason;
}

bool family_may_be_stopped(pid_t root, struct option_error *error)
{
    char *refusal = trace_refusal_check(root);
    if (!refusal)
        return true;
    option_error_set(error, "%s", refusal);
    pid_list family = process_family(root);
    /* A master may belong to root while its workers are ours. Our own ancestors do not count. */
    for (size_t i = 1; i < family.count && refusal; i++) {
        if (process_descends_from(getpid(), family.items[i]))
            continue;
        free(refusal);
        refusal = trace_refusal_check(family.items[i]);
    }
    free(family.items);
    bool may = !refusal;
    free(refusal);
    return may;
}

bool family_has_agent(pid_t root)
{
    pid_list family = process_family(root);
    bool has_agent = false;
    for (size_t i = 0; i < family.count && !has_agent; i++)
        has_agent = process_agent_start(family.items[i]);
    free(family.items);
    return has_agent;
}
