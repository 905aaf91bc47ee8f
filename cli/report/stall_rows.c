#include "cli/report/stall_rows.h"

#include "cli/report/amounts.h"
#include "cli/report/rows.h"
#include "cli/report/titles.h"
#include "cli/terminal/text.h"

enum {
    MOST_NAMED = 4,
    MOST_FINDINGS = 3,
};

static json_t *json_seconds(uint64_t nanoseconds)
{
    return json_real((double)nanoseconds / 1e9);
}

/* The labels of a path's last frames, outermost first. */
static json_t *labels_of(const struct stalls *stalls, uint32_t path, size_t most, bool folds_recursion)
{
    json_t *labels = json_array();
    const struct frame_path *list = stalls->paths.list.items;
    for (uint32_t callee = 0; path && most--; callee = list[path].frame, path = list[path].parent)
        if (!folds_recursion || list[path].frame != callee)
            json_array_insert_new(labels, 0,
                                  json_string(stalls->profile->frames.items[list[path].frame].label));
    return labels;
}

/* The frames that are special to the group. If its stalls only do more of the usual, the innermost two. */
static json_t *frames_of_cause(const struct stalls *stalls, const struct stall_group *group)
{
    json_t *frames = labels_of(stalls, group->path, group->unusual_frames ? group->unusual_frames : 2, true);
    if (json_array_size(frames) > 1 &&
        strncmp(json_string_value(json_array_get(frames, 0)), "<main>", 6) == 0)
        json_array_remove(frames, 0);
    return frames;
}

/* How much of a label to print after `caller`: a function in the same file needs no place. */
static int length_after(const char *label, const char *caller)
{
    const char *file = label + name_length(label), *callers_file = caller + name_length(caller);
    const char *line = strrchr(file, ':');
    bool is_near = line && *label != '<' && strncmp(file, callers_file, (size_t)(line - file) + 1) == 0;
    return is_near ? name_length(label) : (int)strlen(label);
}

static char *cause_in_words(const struct stalls *stalls, const struct stall_group *group,
                            const json_t *frames)
{
    if (group->cause == CAUSE_COLLECTOR)
        return copy_text("in the garbage collector");
    if (group->cause == CAUSE_NOT_RUNNING)
        return copy_text(!stalls->of_zones ? "waiting for a processor"
                         : stalls->profile->mode == CAPTURE_MODE_WALL
                             ? "suspended (see --coroutines), or waiting for a processor"
                             : "not running: --mode wall shows waits");
    size_t count = json_array_size(frames);
    char *text = copy_text(count                    ? "in"
                           : group->longest->weight ? "in no one function"
                                                    : "too short to sample");
    const char *caller = "";
    for (size_t i = 0; i < count; i++) {
        bool is_named = i < MOST_NAMED / 2 || i + MOST_NAMED / 2 >= count;
        if (!is_named && i > MOST_NAMED / 2)
            continue;
        const char *label = is_named ? json_string_value(json_array_get(frames, i)) : "...";
        char *before = text;
        text = format_text("%s%s%.*s", before, i ? " > " : " ", length_after(label, caller), label);
        free(before);
        caller = label;
    }
    return text;
}

/* A stretch is only as exact as the sampling. */
static struct short_text format_length(const struct stalls *stalls, uint64_t length)
{
    struct short_text text = format_seconds((double)length / 1e9);
    if (!stalls->of_zones && stalls->resolution >= 500000 && length >= 500000 && length < 100000000)
        snprintf(text.text, sizeof text.text, "%.0f ms", (double)length / 1e6);
    return text;
}

/* "38 to 64 ms" */
static char *lengths_in_words(const struct stalls *stalls, const struct stall_group *group)
{
    struct short_text least = format_length(stalls, group->shortest);
    struct short_text most = format_length(stalls, group->longest->length);
    if (strcmp(least.text, most.text) == 0)
        return copy_text(most.text);
    char *unit = strchr(least.text, ' ');
    if (strcmp(unit, strchr(most.text, ' ')) == 0)
        *unit = '\0';
    return format_text("%s to %s", least.text, most.text);
}

static char *usual_in_words(const struct stalls *stalls, const struct stall_series *series)
{
    bool is_one_sample = !stalls->of_zones && series->usual <= stalls->resolution;
    return format_text("%s%s", format_length(stalls, is_one_sample ? stalls->resolution : series->usual).text,
                       is_one_sample ? " or less" : "");
}

/* On a busy machine most of a stall may be no fault of its code. Returns "", or a space and a sentence. */
static char *caveat_in_words(const struct stalls *stalls, const struct stall_group *group)
{
    double percent = percent_of(group->weight * stalls->period, group->total_length);
    if (group->cause == CAUSE_NOT_RUNNING || !group->longest->stands_out || percent >= 50 ||
        group->shortest <= 2 * stalls->resolution)
        return copy_text("");
    return format_text(" For %.0f%% of that time it was %s.", 100 - percent,
                       stalls->of_zones ? "not running" : "waiting for a processor");
}

json_t *stall_group_rows(const struct stalls *stalls)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < stalls->groups.count; i++) {
        const struct stall_group *group = &stalls->groups.items[i];
        const struct stall_series *series = series_of_stall(stalls, group->longest);
        json_t *frames = frames_of_cause(stalls, group);
        json_t *cause = json_taken_string(cause_in_words(stalls, group, frames));
        json_array_append_new(
            rows,
            json_pack("{so so so so so so so so so so so}", "number", json_count(i + 1), "cause", cause,
                      "frames", frames, "count", json_count(group->count), "shortest_seconds",
                      json_seconds(group->shortest), "longest_seconds", json_seconds(group->longest->length),
                      "total_seconds", json_seconds(group->total_length), "lengths",
                      json_taken_string(lengths_in_words(stalls, group)), "usual_seconds",
                      json_seconds(series->usual), "usual", json_taken_string(usual_in_words(stalls, series)),
                      "out_of", json_count(series->count)));
        json_object_set_new(json_array_get(rows, i), "caveat",
                            json_taken_string(caveat_in_words(stalls, group)));
    }
    return rows;
}

json_t *stall_row(const struct stalls *stalls, const struct stall *stall, const json_t *groups)
{
    const struct profile *profile = stalls->profile;
    const struct capture_thread *thread = &profile->catalog.threads.items[stall->thread];
    return json_pack(
        "{so so so so ss so so so so sb sb so sO}", "start", json_seconds(stall->start), "seconds",
        json_seconds(stall->length), "pid", json_count(profile->catalog.processes.items[thread->process].pid),
        "tid", json_count(thread->tid), "thread", thread->name, "zone",
        stall->zone ? json_taken_string(zone_title(profile, stall->zone)) : json_null(), "samples",
        json_count(stall->weight), "cpu_seconds",
        json_real(profile_seconds(profile, stall->weight - stall->blocked_weight)), "blocked_seconds",
        json_real(profile_seconds(profile, stall->blocked_weight)), "stands_out", stall->stands_out,
        "guessed", series_of_stall(stalls, stall)->is_guessed, "stack",
        labels_of(stalls, stall->path, SIZE_MAX, false), "group", json_array_get(groups, stall->group));
}

static char *finding_text(const struct stalls *stalls, const struct stall_group *group, const json_t *row)
{
    const struct capture_thread *thread = &stalls->profile->catalog.threads.items[group->longest->thread];
    const char *zone = stalls->profile->catalog.zones.items[group->longest->zone].name;
    char *times =
        group->count == 1 ? copy_text("once") : format_text("%s times", format_count(group->count).text);
    char *text =
        stalls->of_zones
            ? format_text("Zone %s was slow %s in %s, taking %s, %s.%s It usually takes %s.", zone, times,
                          format_count(row_count(row, "out_of")).text, row_text(row, "lengths"),
                          row_text(row, "cause"), row_text(row, "caveat"), row_text(row, "usual"))
            : format_text("%s stalled %s, for %s, %s.%s Between two waits it usually works for %s.",
                          *thread->name ? thread->name : "A thread", times, row_text(row, "lengths"),
                          row_text(row, "cause"), row_text(row, "caveat"), row_text(row, "usual"));
    free(times);
    return text;
}

/* A zone's name is the program's text, and the command is there to be pasted. */
static char *command_for(const struct stalls *stalls, const struct stall_group *group)
{
    if (!stalls->of_zones)
        return copy_text("ljprof report --stalls");
    char *zone = shell_word(stalls->profile->catalog.zones.items[group->longest->zone].name);
    char *command = format_text("ljprof report --stalls --zone %s", zone);
    free(zone);
    return command;
}

/* A slow zone is a long stretch too. To report it once, `told` keeps the innermost frame of each cause. */
static void add_findings_of(const struct stalls *stalls, json_t *findings, struct key_table *told)
{
    json_t *rows = stall_group_rows(stalls);
    for (size_t i = 0; i < stalls->groups.count && told->count < MOST_FINDINGS; i++) {
        const struct stall_group *group = &stalls->groups.items[i];
        const json_t *row = json_array_get(rows, i);
        const struct frame_path *end = &stalls->paths.list.items[group->path];
        uint64_t key = KEY_OF_NUMBERS(group->cause, end->frame, stalls->paths.list.items[end->parent].frame);
        if (!group->is_finding || key_table_get(told, key))
            continue;
        *key_table_at(told, key) = 1;
        json_array_append_new(findings,
                              json_pack("{ss so so so sb sO}", "kind", "stalls", "samples",
                                        json_count(group->selected_weight), "text",
                                        json_taken_string(finding_text(stalls, group, row)), "command",
                                        json_taken_string(command_for(stalls, group)), "of_zone",
                                        stalls->of_zones, "group", json_object_get(row, "number")));
    }
    json_decref(rows);
}

void add_stall_findings(struct profile *profile, json_t *findings)
{
    struct key_table told = {0};
    struct stalls stalls;
    stalls_init_zones(&stalls, profile, false);
    add_findings_of(&stalls, findings, &told);
    stalls_deinit(&stalls);
    stalls_init_stretches(&stalls, profile, false);
    add_findings_of(&stalls, findings, &told);
    stalls_deinit(&stalls);
    key_table_deinit(&told);
}
