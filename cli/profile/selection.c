#include "cli/profile/selection.h"

#include "cli/terminal/message.h"
#include "cli/terminal/text.h"
#include "symbolize/lua/source_read.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

const struct option_spec selection_options[] = {
    {.name = "lua-only", .help = "Leave native frames out"},
    {.name = "pid",
     .type = OPTION_INTEGER,
     .value_name = "PID",
     .minimum = 1,
     .maximum = INT32_MAX,
     .help = "Only this process"},
    {.name = "thread",
     .type = OPTION_TEXT,
     .value_name = "NAME|TID",
     .help = "Only threads with this name or id"},
    {.name = "state",
     .type = OPTION_CHOICES,
     .value_name = "STATE,...",
     .choices = "trace|interpreter|builtin|c|gc|exit|record|optimize|assemble|host",
     .help = "Only these VM states"},
    {.name = "zone", .type = OPTION_TEXT, .value_name = "NAME", .help = "Only inside this zone"},
    {.name = "focus",
     .type = OPTION_TEXT,
     .value_name = "REGEX",
     .help = "Only stacks with a frame that matches"},
    {.name = "ignore",
     .type = OPTION_TEXT,
     .value_name = "REGEX",
     .help = "Leave out stacks with a frame that matches"},
    {.name = "from",
     .type = OPTION_NUMBER,
     .value_name = "SECONDS",
     .maximum = 1e9,
     .help = "Only from this time on, counted from the start"},
    {.name = "to",
     .type = OPTION_NUMBER,
     .value_name = "SECONDS",
     .maximum = 1e9,
     .help = "Only before this time"},
    {.name = "slower-than",
     .type = OPTION_NUMBER,
     .value_name = "MS",
     .maximum = 1e9,
     .help = "Only inside zones that took this long; with --zone, instances of that zone"},
    {.name = "on-cpu", .help = "In wall mode, only running threads"},
    {.name = "off-cpu", .help = "In wall mode, only waiting threads and coroutines"},
    {.name = "no-idle", .help = "Leave out the stacks where coroutines waited for the whole recording"},
    {.name = "blocked", .help = "In wall mode, only real waits: for input, a lock or a timer"},
    {.name = "runnable", .help = "In wall mode, only waits for a processor"},
    {.name = "live", .help = "In alloc mode, only what was still live at the end"},
    {.name = "split",
     .type = OPTION_CHOICES,
     .value_name = "WHAT,...",
     .choices = "process|thread|state|zone|trace|line|vm",
     .help = "Add these to stacks as frames"},
    {.name = "source-path",
     .type = OPTION_FILE,
     .value_name = "DIR|ZIP",
     .help = "Look here too for the source of Lua files"},
    {.name = "debug-dir",
     .type = OPTION_FILE,
     .value_name = "DIR",
     .help = "Look here, by build id, for symbols that the recording machine lacked"},
    {.name = "internals", .help = "Keep LuaJIT's own C functions, which tables count as their caller"},
    {0},
};

static void collect_texts(text_list *texts, const struct arguments *arguments, const char *name)
{
    for (const char *text; (text = option_text_at(arguments, name, texts->count));)
        *ARRAY_PUSH(*texts) = text;
}

/* Pasted from a report, "[gc]" would match nearly every stack, and "f (app.lua:3)" none. */
static bool looks_like_a_label(const char *text)
{
    struct pattern *label = pattern_create("^\\[[a-z][a-z0-9 :#]+]$| \\([^\\|]*:[0-9]+\\)$", &(char *){0});
    bool matches = pattern_matches(label, text);
    pattern_free(label);
    return matches;
}

static bool compile_patterns(pattern_list *patterns, const struct arguments *arguments, const char *name)
{
    for (const char *text; (text = option_text_at(arguments, name, patterns->count));) {
        char *cause = NULL;
        struct pattern *pattern = pattern_create(text, &cause);
        if (!pattern) {
            usage_error(arguments, "--%s '%s' is not an extended regular expression: %s", name, text, cause);
            free(cause);
            return false;
        }
        *ARRAY_PUSH(*patterns) = pattern;
        if (looks_like_a_label(text))
            print_warning("--%s '%s' is read as a regular expression: to match the frame of that name, put "
                          "\\ before each bracket",
                          name, text);
    }
    return true;
}

static bool check_source_paths(const struct arguments *arguments)
{
    const char *path;
    for (size_t i = 0; (path = option_text_at(arguments, "source-path", i)); i++) {
        if (holds_source(path))
            continue;
        usage_error(arguments, "--source-path %s: %s. Name a folder or a zip archive", path,
                    errno ? strerror(errno) : "it is a plain file");
        return false;
    }
    return true;
}

static bool collect_debug_folders(struct debug_folders *folders, const struct arguments *arguments)
{
    for (const char *path; (path = option_text_at(arguments, "debug-dir", folders->paths.count));) {
        DIR *folder = opendir(path);
        if (!folder) {
            usage_error(arguments,
                        "--debug-dir %s: %s. Name a folder that holds debug files or unstripped binaries",
                        path, strerror(errno));
            return false;
        }
        closedir(folder);
        *ARRAY_PUSH(folders->paths) = path;
    }
    return true;
}

static uint64_t nanoseconds(const struct arguments *arguments, const char *name, double unit)
{
    return (uint64_t)(option_number(arguments, name) * unit + 0.5);
}

static char *filters_in_words(const struct arguments *arguments)
{
    char *words = NULL;
    for (const struct option_spec *option = selection_options; option->name; option++) {
        if (strcmp(option->name, "split") == 0 || strcmp(option->name, "internals") == 0 ||
            option->type == OPTION_FILE)
            continue;
        const char *value;
        for (size_t i = 0; (value = option_text_at(arguments, option->name, i)); i++) {
            char *before = words, *word = option->type == OPTION_FLAG ? copy_text("") : shell_word(value);
            words = format_text("%s%s--%s%s%s", before ? before : "", before ? " " : "", option->name,
                                *word ? " " : "", word);
            free(before);
            free(word);
        }
    }
    return words;
}

int selection_init(struct selection *selection, const struct arguments *arguments, unsigned flags)
{
    *selection = (struct selection){
        .states = option_choices(arguments, "state"),
        .splits = option_choices(arguments, "split"),
        .from = nanoseconds(arguments, "from", 1e9),
        .to = nanoseconds(arguments, "to", 1e9),
        .slower_than = nanoseconds(arguments, "slower-than", 1e6),
        .only_slow = option_given(arguments, "slower-than"),
        .lua_only = option_given(arguments, "lua-only"),
        .live = option_given(arguments, "live"),
        .on_cpu = option_given(arguments, "on-cpu"),
        .no_idle = option_given(arguments, "no-idle"),
        .off_cpu = option_given(arguments, "off-cpu") || option_given(arguments, "blocked") ||
                   option_given(arguments, "runnable"),
        .blocked = option_given(arguments, "blocked"),
        .runnable = option_given(arguments, "runnable"),
        .no_bystanders = flags & SELECT_NO_BYSTANDERS && !option_given(arguments, "pid") &&
                         !option_given(arguments, "thread"),
        .keep_lines = flags & SELECT_KEEP_LINES,
        .fold_internals = (flags & SELECT_FOLD_INTERNALS) && !option_given(arguments, "internals"),
        .own_notices = flags & SELECT_OWN_NOTICES,
        .needs_binaries = flags & SELECT_NEEDS_BINARIES,
        .keep_code = (flags & SELECT_KEEP_CODE) || option_given(arguments, "source-path"),
    };
    if (option_given(arguments, "to") && selection->to <= selection->from)
        return usage_error(arguments, "--to must be later than --from, which is 0 unless given");
    if (selection->on_cpu + selection->blocked + selection->runnable > 1)
        return usage_error(
            arguments,
            "--on-cpu, --blocked and --runnable exclude each other: --off-cpu gives the last two together");
    if (selection->on_cpu && selection->off_cpu)
        return usage_error(arguments, "--on-cpu and --off-cpu exclude each other: give neither to see both");
    if (!compile_patterns(&selection->focus, arguments, "focus") ||
        !compile_patterns(&selection->ignore, arguments, "ignore") || !check_source_paths(arguments) ||
        !collect_debug_folders(&selection->debug_folders, arguments)) {
        selection_deinit(selection);
        return EXIT_USAGE;
    }
    collect_texts(&selection->source_paths, arguments, "source-path");
    collect_texts(&selection->pids, arguments, "pid");
    collect_texts(&selection->threads, arguments, "thread");
    collect_texts(&selection->zones, arguments, "zone");
    selection->words = filters_in_words(arguments);
    return EXIT_DONE;
}

static void free_patterns(pattern_list *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        pattern_free(patterns->items[i]);
    free(patterns->items);
}

void selection_deinit(struct selection *selection)
{
    debug_folders_deinit(&selection->debug_folders);
    free(selection->source_paths.items);
    free_patterns(&selection->focus);
    free_patterns(&selection->ignore);
    free(selection->words);
    free(selection->pids.items);
    free(selection->threads.items);
    free(selection->zones.items);
    *selection = (struct selection){0};
}
