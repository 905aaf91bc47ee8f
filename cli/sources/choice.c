#include "cli/sources/choice.h"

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

static const char *judge_loader(const char *path)
{
    struct elf_file file;
    GElf_Phdr segment;
    /* The loader, run as a program, has no loader itself. */
    if (strstr(path, "/ld-linux") || strstr(path, "/ld.so") || !elf_file_open(&file, path))
        return NULL;
    const char *reason = "is linked statically";
    if (elf_file_segment(&file, PT_INTERP, &segment)) {
        const uint8_t *loader = elf_file_bytes(&file, segment.p_vaddr, segment.p_filesz);
        reason = loader && memmem(loader, segment.p_filesz, "musl", 4) ? "uses another C library" : NULL;
    }
    elf_file_close(&file);
    return reason;
}

const char *why_program_takes_no_agent(const char *path)
{
    char line[256] = "";
    FILE *file = fopen(path, "re");
    bool is_script = file && fgets(line, sizeof line, file) && strncmp(line, "#!", 2) == 0;
    if (file)
        (void)fclose(file);
    char *interpreter = line + 2 + strspn(line + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    return judge_loader(is_script ? interpreter : path);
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
