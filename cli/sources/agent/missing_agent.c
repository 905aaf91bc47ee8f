#include "cli/sources/agent/missing_agent.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/allocate.h"
#include "cli/sources/choice.h"
#include "symbolize/native/elf_file.h"

#define FROM_OUTSIDE "record it with --sampler outside"

/* gcc's AddressSanitizer ends a program in which another library comes before it, unless its options say
 * otherwise. The agent supplies those, but a program's own function comes first. */
static bool has_own_sanitizer_options(const char *program)
{
    static const char library[] = "libasan.so", function[] = "__asan_default_options";
    struct elf_file file;
    GElf_Shdr header;
    if (!elf_file_open(&file, NULL, program))
        return false;
    const Elf_Data *names = elf_file_data(elf_file_section(&file, ".dynstr", &header));
    bool has_both = names && memmem(names->d_buf, names->d_size, library, strlen(library)) &&
                    memmem(names->d_buf, names->d_size, function, sizeof function);
    elf_file_close(&file);
    return has_both;
}

/* Has the loader list what it would load, which runs none of the program.
 * Returns its first complaint, or NULL. */
static char *loader_complaint(const char *loader, const char *program, const char *agent)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    const char *folders = getenv("LD_LIBRARY_PATH");
    /* The loader splits LD_PRELOAD at spaces, so the folder goes in the search path. */
    const char *name = strrchr(agent, '/') + 1;
    char *variables[] = {format_text("LD_PRELOAD=%s", name),
                         format_text("LD_LIBRARY_PATH=%.*s%s%s", (int)(name - agent), agent,
                                     folders ? ":" : "", folders ? folders : ""),
                         NULL};
    char *words[] = {(char *)loader, "--list", (char *)program, NULL};
    pid_t child = 0;
    bool started = posix_spawn(&child, loader, &actions, NULL, words, variables) == 0;
    posix_spawn_file_actions_destroy(&actions);
    free(variables[0]);
    free(variables[1]);
    close(ends[1]);
    char line[PATH_MAX] = "";
    FILE *messages = fdopen(ends[0], "r");
    bool complains = messages && fgets(line, sizeof line, messages);
    if (messages)
        (void)fclose(messages);
    if (started)
        waitpid(child, NULL, 0);
    return complains ? copy_bytes(line, strcspn(line, "\n")) : NULL;
}

static char *explain_dynamic(const char *loader, const char *program, const char *agent)
{
    char *complaint = loader_complaint(loader, program, agent);
    const char *version = complaint && strstr(complaint, agent) ? strstr(complaint, "GLIBC_") : NULL;
    char *text = NULL;
    if (version)
        text = format_text("libljprof.so needs a newer glibc (%.*s) than %s runs on: " FROM_OUTSIDE
                           ", or build ljprof on that system",
                           (int)strspn(version + 6, "0123456789."), version + 6, program);
    else if (complaint)
        text = format_text(
            "%s did not load libljprof.so, and its loader says: %s. If it runs without ljprof, " FROM_OUTSIDE,
            program, complaint);
    else if (has_own_sanitizer_options(program))
        text = format_text(
            "%s has its own options for AddressSanitizer, which then refuses a preloaded library: "
            "set ASAN_OPTIONS=verify_asan_link_order=0, or " FROM_OUTSIDE,
            program);
    else
        text = format_text("libljprof.so did not start in %s, although the loader accepts it: see what the "
                           "program printed, or " FROM_OUTSIDE,
                           program);
    free(complaint);
    return text;
}

char *explain_missing_agent(const char *program, const char *agent)
{
    struct executable executable = executable_of(program);
    char *text = NULL;
    if (executable.is_privileged)
        text = format_text(
            "%s is setuid, setgid or has capabilities, so it ignores LD_PRELOAD: record a plain copy",
            executable.path);
    else if (executable.loader && executable.loader[0])
        text = explain_dynamic(executable.loader, executable.path, agent);
    else
        text = format_text("%s did not load libljprof.so, and is not readable as a 64-bit program: check it "
                           "with 'file', or " FROM_OUTSIDE,
                           executable.path);
    executable_deinit(&executable);
    return text;
}
