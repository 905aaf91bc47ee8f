#include "cli/profile/waits.h"

#include <string.h>

#include "cli/profile/builder.h"
#include "cli/terminal/progress.h"

enum {
    /* A scheduler's sleep may call its suspend, which calls its yield. */
    MOST_SCHEDULER_FRAMES = 3
};

static void visit_waits(struct profile *profile, capture_visitor *visit, void *context)
{
    for (size_t i = 0; i < profile->files.count; i++)
        capture_file_visit(&profile->files.items[i], CAPTURE_WAIT,
                           &(uint64_t){profile->builder->first_position}, visit, context);
}

/* Adds up to more than 0 where nine tenths of a stack's time are idle. */
static void weigh_idleness(void *context, const void *record)
{
    const struct capture_wait *wait = record;
    ((double *)context)[wait->stack] += (double)wait->total * (wait->flags & CAPTURE_WAIT_IDLE ? 1 : -9);
}

void find_idle_stacks(struct profile *profile)
{
    double *idleness = allocate(profile->catalog.stacks.count, sizeof *idleness);
    visit_waits(profile, weigh_idleness, idleness);
    for (size_t id = 0; id < profile->catalog.stacks.count; id++)
        profile->builder->stack_facts.items[id].is_idle = idleness[id] > 0;
    free(idleness);
}

bool is_idle_stack(const struct profile *profile, capture_id stack)
{
    return profile->builder->stack_facts.items[stack].is_idle;
}

struct wait_visit {
    struct profile *profile;
    capture_visitor *visit;
    void *context;
};

static void visit_if_selected(void *context, const void *record)
{
    const struct wait_visit *visit = context;
    const struct capture_wait *wait = record;
    struct profile *profile = visit->profile;
    struct capture_sample sample = {.stack = wait->stack,
                                    .thread = wait->thread,
                                    .vm = wait->vm,
                                    .state = wait->state,
                                    .flags = CAPTURE_SAMPLE_OFF_CPU | CAPTURE_SAMPLE_COROUTINE,
                                    .zone = wait->zone,
                                    .zone_instance = wait->zone_instance};
    uint64_t time = wait->time > profile->start_time ? wait->time - profile->start_time : 0;
    if (time < profile->selection.from && time + wait->duration >= profile->selection.from)
        time = profile->selection.from;
    if (filter_passes(profile, &sample, time) &&
        path_passes(profile, &sample, path_of_sample(profile, &sample)))
        visit->visit(visit->context, record);
}

void profile_each_wait(struct profile *profile, capture_visitor *visit, void *context)
{
    visit_waits(profile, visit_if_selected, &(struct wait_visit){profile, visit, context});
    progress_end();
}

/* Whether it comes with the host or from a package manager. */
static bool is_library_file(const char *path)
{
    static const char *const starts[] = {"builtin/", "vim/", "resty/", "ngx/"};
    static const char *const parts[] = {"/lualib/", "/resty/",      "/share/lua/",   "/share/tarantool/",
                                        ".rocks/",  "lua_modules/", "/runtime/lua/", "/plenary/async/"};
    bool is_library = false;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        is_library |= strncmp(path, starts[i], strlen(starts[i])) == 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        is_library |= strstr(path, parts[i]) != NULL;
    return is_library || strstr(path, "/ngx/semaphore.lua") || strstr(path, "/ngx/pipe.lua");
}

static const struct capture_function *function_of(const struct catalog *catalog, capture_id stack)
{
    return &catalog->functions
                .items[catalog->locations.items[catalog->stacks.items[stack].location].function];
}

/* The innermost Lua frame from `stack` outward, or 0. */
static capture_id lua_frame_from(const struct catalog *catalog, capture_id stack, bool only_users)
{
    for (; stack; stack = catalog->stacks.items[stack].caller) {
        const struct capture_function *function = function_of(catalog, stack);
        if (function->kind == CAPTURE_FUNCTION_LUA && !(only_users && is_library_file(function->file)))
            break;
    }
    return stack;
}

static capture_id users_caller(const struct catalog *catalog, capture_id stack)
{
    return lua_frame_from(catalog, catalog->stacks.items[stack].caller, true);
}

static bool calls_yield(const struct catalog *catalog, capture_id frame, capture_id stack)
{
    return frame == lua_frame_from(catalog, stack, false) &&
           strcmp(function_of(catalog, stack)->name, "coroutine.yield") == 0;
}

capture_id waiting_function_of(const struct catalog *catalog, capture_id stack)
{
    capture_id innermost = lua_frame_from(catalog, stack, false),
               users = lua_frame_from(catalog, stack, true);
    if (!users)
        return innermost ? innermost : stack;
    capture_id outside = calls_yield(catalog, users, stack) ? users_caller(catalog, users) : 0;
    for (int i = 1; outside && i <= MOST_SCHEDULER_FRAMES; i++, outside = users_caller(catalog, outside))
        if (strcmp(function_of(catalog, outside)->file, function_of(catalog, users)->file) != 0)
            return outside;
    return users;
}

capture_id wait_place_of(const struct catalog *catalog, capture_id stack)
{
    capture_id place = waiting_function_of(catalog, stack);
    capture_id caller = calls_yield(catalog, place, stack) ? users_caller(catalog, place) : 0;
    return caller ? caller : place;
}
