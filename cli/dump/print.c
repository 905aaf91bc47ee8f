#include "cli/dump/print.h"

#include <inttypes.h>

#include "cli/report/amounts.h"
#include "cli/report/rows.h"

enum {
    MOST_LISTED_VMS = 16,
    LEAST_FOLDED_REPEATS = 3
};

static void print_frame(const struct screen *screen, const json_t *frame)
{
    const char *kind = row_text(frame, "kind"), *file = row_text(frame, "file"), *slash = strrchr(file, '/');
    bool is_lua = strcmp(kind, "lua") == 0;
    screen_print(screen, is_lua ? STYLE_BOLD : STYLE_PLAIN, "    %s", row_text(frame, "function"));
    if (is_lua && row_count(frame, "line"))
        screen_print(screen, STYLE_CYAN, "  %s:%" PRIu64, file, row_count(frame, "line"));
    else if (is_lua)
        screen_print(screen, STYLE_CYAN, "  %s", file);
    else if (strcmp(kind, "native") == 0 && *file && !strstr(row_text(frame, "function"), "+0x"))
        screen_print(screen, STYLE_DIM, "  %s", slash ? slash + 1 : file);
    const json_t *locals = json_object_get(frame, "locals"), *local;
    if (row_flag(frame, "compiled"))
        screen_print(screen, STYLE_DIM,
                     locals ? "  (compiled, so most variables are unknown)" : "  (compiled)");
    else if (json_is_null(locals))
        screen_print(screen, STYLE_DIM, "  (its variables are not known)");
    fputc('\n', screen->out);
    size_t i;
    json_array_foreach (locals, i, local)
        fprintf(screen->out, "        %s = %s\n", row_text(local, "name"), row_text(local, "value"));
}

static void print_frames(const struct screen *screen, const json_t *frames, size_t count)
{
    for (size_t i = 0, end = 0; i < count; i = end) {
        while (end < count && json_equal(json_array_get(frames, i), json_array_get(frames, end)))
            end++;
        print_frame(screen, json_array_get(frames, i));
        if (end - i > LEAST_FOLDED_REPEATS) {
            screen_print(screen, STYLE_DIM, "    ... the same %s times more", format_count(end - i - 1).text);
            fputc('\n', screen->out);
        } else {
            end = i + 1;
        }
    }
}

static const char *state_in_words(const char *state)
{
    static const char *const words[VM_STATE_COUNT] = {
        "in compiled code",    "in the interpreter", "in a builtin",        "in C, called from Lua",
        "in the collector",    "leaving a trace",    "in the JIT compiler", "in the JIT compiler",
        "in the JIT compiler", "outside Lua"};
    enum vm_state found = 0;
    while (found < VM_STATE_HOST && strcmp(state, vm_state_name(found)) != 0)
        found++;
    return words[found];
}

static void print_thread(const struct screen *screen, const json_t *thread)
{
    const json_t *frames = json_object_get(thread, "frames");
    bool is_whole = true;
    for (size_t i = 0; i < json_array_size(frames); i++)
        is_whole &= strcmp(row_text(json_array_get(frames, i), "kind"), "unknown") != 0;
    fputc('\n', screen->out);
    screen_print(screen, STYLE_BOLD, "Thread");
    if (row_count(thread, "tid"))
        screen_print(screen, STYLE_BOLD, " %" PRIu64, row_count(thread, "tid"));
    if (*row_text(thread, "name"))
        fprintf(screen->out, " \"%s\"", row_text(thread, "name"));
    const char *separator = ": ";
    if (*row_text(thread, "status")) {
        fprintf(screen->out, ": %s", row_text(thread, "status"));
        separator = ", ";
    }
    /* Frames that are missing may be Lua's. */
    if (is_whole || *row_text(thread, "vm"))
        fprintf(screen->out, "%s%s", separator, state_in_words(row_text(thread, "state")));
    if (row_count(thread, "trace"))
        fprintf(screen->out, " (trace #%" PRIu64 ")", row_count(thread, "trace"));
    fputc('\n', screen->out);
    print_frames(screen, frames, json_array_size(frames));
}

static void print_coroutines(const struct screen *screen, const json_t *groups, bool has_several_vms)
{
    uint64_t count = 0;
    size_t i;
    const json_t *group;
    json_array_foreach (groups, i, group)
        count += row_count(group, "count");
    fprintf(screen->out, "\n%s suspended coroutine%s\n", count ? format_count(count).text : "No",
            plural(count));
    json_array_foreach (groups, i, group) {
        const json_t *frames = json_object_get(group, "frames");
        fputc('\n', screen->out);
        screen_print(screen, STYLE_BOLD, "%s × %s", format_count(row_count(group, "count")).text,
                     row_text(group, "name"));
        if (has_several_vms)
            fprintf(screen->out, ", in VM %s", row_text(group, "vm"));
        bool has_locals = false;
        for (size_t at = 0; at < json_array_size(frames); at++)
            has_locals |= json_array_size(json_object_get(json_array_get(frames, at), "locals")) > 0;
        fputs(has_locals && row_count(group, "count") > 1 ? ", with the variables of one\n" : "\n",
              screen->out);
        print_frames(screen, frames, json_array_size(frames) - 1); /* the root is always [coroutine] */
    }
}

static void print_process(const struct screen *screen, const json_t *process)
{
    if (row_count(process, "pid"))
        screen_print(screen, STYLE_BOLD, "Process %" PRIu64 ": %s", row_count(process, "pid"),
                     row_text(process, "command"));
    else
        screen_print(screen, STYLE_BOLD, "A process of %s", row_text(process, "executable"));
    fputc('\n', screen->out);
    int signal = (int)row_count(process, "signal");
    if (signal)
        fprintf(screen->out, "Got signal %d (%s)%s%s\n", signal, strsignal(signal),
                *row_text(process, "fault_address") ? " at address " : "",
                row_text(process, "fault_address"));
    const json_t *vms = json_object_get(process, "vms"), *item;
    for (size_t i = 0; i < json_array_size(vms) && i < MOST_LISTED_VMS; i++) {
        item = json_array_get(vms, i);
        fprintf(screen->out, "VM %s: %s", row_text(item, "address"), row_text(item, "version"));
        if (row_count(item, "tid"))
            fprintf(screen->out, ", on thread %" PRIu64 "\n", row_count(item, "tid"));
        else
            fputs(", not found on a thread's stack\n", screen->out);
    }
    if (json_array_size(vms) > MOST_LISTED_VMS)
        fprintf(screen->out, "... and %s more VMs\n",
                format_count(json_array_size(vms) - MOST_LISTED_VMS).text);
    size_t i;
    json_array_foreach (json_object_get(process, "threads"), i, item)
        print_thread(screen, item);
    if (json_object_get(process, "coroutines") && json_array_size(vms))
        print_coroutines(screen, json_object_get(process, "coroutines"), json_array_size(vms) > 1);
}

void print_dump(const struct screen *screen, const json_t *dump)
{
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(dump, "processes"), i, item) {
        fputs(i ? "\n" : "", screen->out);
        print_process(screen, item);
    }
}
