#include "cli/report/info.h"

#include "cli/commands/commands.h"

static const struct option_spec output_options[] = {
    {.name = "json", .help = "Print it as JSON"},
    {0},
};

static int run(const struct arguments *arguments)
{
    struct profile profile;
    int status = profile_load_arguments(&profile, arguments, SELECT_OWN_NOTICES);
    if (status == EXIT_DONE) {
        json_t *info = info_json(&profile);
        struct screen screen;
        screen_open(&screen);
        if (option_given(arguments, "json"))
            print_json(info, screen.out);
        else
            print_info(&(struct report){.profile = &profile, .screen = &screen}, info);
        screen_close(&screen);
        json_decref(info);
    }
    profile_deinit(&profile);
    return status;
}

const struct command info_command = {
    .name = "info",
    .summary = "Show what a capture holds, and how far to trust it",
    .usage = "[options] [FILE...]",
    .description =
        "Shows what was recorded and how, the sampling noise, what was lost, and what profiling cost. "
        "It reads ljprof.data unless given files; several files merge.",
    .groups =
        (const struct option_group[]){{.title = "Output", .options = output_options}, FILTERS_GROUP, {0}},
    .examples = (const struct example[]){{"ljprof info", "About ljprof.data"},
                                         {"ljprof info --json app.data | jq .lost",
                                          "Check in a script that nothing was lost"},
                                         {0}},
    .run = run,
};
