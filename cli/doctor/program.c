/* Judges a program by a real recording of it, so that what doctor says is what `record` will do. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/doctor/checks.h"
#include "cli/profile/profile.h"
#include "cli/recorder/own_recording.h"
#include "cli/sources/choice.h"
#include "cli/support/environment.h"
#include "contract/vm_description.h"

static const double tolerable_incomplete_share = 0.005;

static int record_into(const char *capture, char *const *command, const struct arguments *arguments)
{
    own_recording_clear_variables();
    /* The checks count samples of running code, whatever LJPROF_MODE says. */
    const char *const of_command[] = {"--mode", "cpu", NULL};
    const char *const of_process[] = {
        "--mode", "cpu", "--duration", "1", "--pid", option_text(arguments, "pid"), NULL};
    char **words = own_recording_words(capture, arguments, *command ? of_command : of_process, command);
    /* Standard output is for the findings. */
    int status = run_to_end(words, STDERR_FILENO, STDERR_FILENO);
    own_recording_free_words(words);
    return status;
}

/* The product's messages end with ": " and the next step. */
static json_t *add_message(json_t *checks, const char *name, enum check_status status, const char *message)
{
    const char *step = NULL;
    for (const char *at = message; (at = strstr(at, ": ")); at++)
        step = at;
    json_t *check =
        add_check(checks, name, status, "%.*s", step ? (int)(step - message) : (int)strlen(message), message);
    if (step)
        set_next_step(check, "%s", step + 2);
    return check;
}

static json_t *offsets_json(const char *pairs)
{
    json_t *offsets = json_object();
    for (const char *equals; (equals = strchr(pairs, '='));) {
        char *end;
        long value = strtol(equals + 1, &end, 10);
        json_object_setn_new(offsets, pairs, (size_t)(equals - pairs), json_integer(value));
        pairs = end + strspn(end, " ");
    }
    return offsets;
}

static void check_layout(json_t *checks, const struct capture_vm_build *build)
{
    char list[256] = "";
    json_t *features = json_array();
    for (unsigned bit = 0; bit < VM_FEATURE_COUNT; bit++) {
        if (!(build->features >> bit & 1))
            continue;
        size_t used = strlen(list);
        (void)snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "", vm_feature_name(bit));
        json_array_append_new(features, json_string(vm_feature_name(bit)));
    }
    bool scratch_vm = build->evidence & VM_EVIDENCE_SCRATCH_VM;
    bool file = build->evidence & VM_EVIDENCE_FILE;
    json_t *check = add_check(
        checks, "layout", CHECK_OK, "from %s, %s. It gives: %s", file ? "the layout file" : "the binary",
        scratch_vm ? "verified in a scratch VM" : "checked at each sample (no scratch VM could be run)",
        list);
    json_object_set_new(check, "features", features);
    json_object_set_new(check, "verified", json_boolean(scratch_vm));
    json_object_set_new(check, "offsets", offsets_json(build->offsets));
}

static void check_vm(json_t *checks, const struct capture_vm_build *build)
{
    char fingerprint[17];
    (void)snprintf(fingerprint, sizeof fingerprint, "%016" PRIx64, build->fingerprint);
    bool walkable = build->features & VM_FEATURE_LUA_STACKS;
    json_t *check = walkable ? add_check(checks, "vm", CHECK_OK, "%s (build %s)", build->version, fingerprint)
                             : add_message(checks, "vm", CHECK_PROBLEM, build->problem);
    json_object_set_new(check, "version", json_string(build->version));
    json_object_set_new(check, "fingerprint", build->fingerprint ? json_string(fingerprint) : json_null());
    if (walkable)
        check_layout(checks, build);
    if (walkable && *build->problem)
        add_message(checks, "layout", CHECK_WARNING, build->problem);
}

/* Other checks say more about the timer, about a missing VM and about each VM's problem. */
static bool is_covered(const struct catalog *catalog, const char *notice)
{
    for (size_t id = 1; id < catalog->vm_builds.count; id++) {
        const char *problem = catalog->vm_builds.items[id].problem;
        if (*problem && strstr(notice, problem))
            return true;
    }
    return strstr(notice, "scheduler's tick") || strstr(notice, "ljprof doctor");
}

/* Returns how many it added. */
static size_t check_notices(json_t *checks, const struct catalog *catalog, enum capture_notice_level level,
                            enum check_status status)
{
    size_t count = 0;
    for (size_t id = 1; id < catalog->notices.count; id++) {
        const struct capture_notice *notice = &catalog->notices.items[id];
        if (notice->level == level && !is_covered(catalog, notice->text)) {
            add_message(checks, "recording", status, notice->text);
            count++;
        }
    }
    return count;
}

static void check_stacks(json_t *checks, const struct profile *profile)
{
    const struct profile_totals *totals = &profile->totals;
    if (!totals->weight) {
        set_next_step(add_check(checks, "stacks", CHECK_WARNING,
                                "not tried: the program was idle, or ended before a sample"),
                      "try while Lua is busy for a moment");
        return;
    }
    double incomplete = (double)totals->incomplete / (double)totals->weight;
    double in_lua = 1 - (double)totals->states[VM_STATE_HOST] / (double)totals->weight;
    bool tolerable = incomplete <= tolerable_incomplete_share || totals->incomplete == 1;
    json_t *check = add_check(checks, "stacks", tolerable ? CHECK_OK : CHECK_WARNING,
                              "%" PRIu64 " sample%s, %.0f%% of them in Lua; %.1f%% incomplete",
                              totals->weight, totals->weight == 1 ? "" : "s", 100 * in_lua, 100 * incomplete);
    if (!tolerable)
        set_next_step(check, "record it, and see the causes with: ljprof report --focus '^\\[unknown'");
    json_object_set_new(check, "samples", json_integer((json_int_t)totals->weight));
    json_object_set_new(check, "incomplete_stacks", json_integer((json_int_t)totals->incomplete));
}

static void check_profile(json_t *checks, const struct profile *profile, const char *program)
{
    const struct catalog *catalog = &profile->catalog;
    if (strcmp(profile->header->sampler, "outside") == 0)
        add_check(checks, "sampler", CHECK_OK, "%s can be recorded from outside, with no agent", program);
    for (size_t id = 1; id < catalog->vm_builds.count; id++)
        check_vm(checks, &catalog->vm_builds.items[id]);
    bool has_vm = catalog->vm_builds.count > 1;
    if (!has_vm && !check_notices(checks, catalog, CAPTURE_EMPTY_REASON, CHECK_PROBLEM))
        set_next_step(add_check(checks, "vm", CHECK_PROBLEM, "%s loaded no LuaJIT", program),
                      "give a command that goes as far as running Lua code");
    check_notices(checks, catalog, CAPTURE_WARNING, CHECK_WARNING);
    if (has_vm || profile->totals.weight)
        check_stacks(checks, profile);
    check_symbols(checks, profile);
}

static void check_capture(json_t *checks, char *capture, const char *program, int status)
{
    if (access(capture, R_OK) != 0) {
        set_next_step(add_check(checks, "recording", CHECK_PROBLEM, "%s could not be recorded (status %d)",
                                program, status),
                      "see the message on standard error");
        return;
    }
    struct profile profile;
    if (profile_load(&profile, &(struct selection){.quiet = true}, &capture, 1) == EXIT_DONE)
        check_profile(checks, &profile, program);
    else
        set_next_step(
            add_check(checks, "recording", CHECK_PROBLEM, "the capture of %s cannot be read", program),
            "see the message on standard error");
    profile_deinit(&profile);
}

static void check_recording(json_t *checks, const char *name, char *const *command,
                            const struct arguments *arguments)
{
    char *folder = format_text("%s/ljprof-doctor.XXXXXX", temporary_folder());
    if (mkdtemp(folder)) {
        char *capture = format_text("%s/trial.data", folder);
        check_capture(checks, capture, name, record_into(capture, command, arguments));
        unlink(capture);
        rmdir(folder);
        free(capture);
    } else {
        set_next_step(
            add_check(checks, "recording", CHECK_PROBLEM, "cannot create %s: %s", folder, strerror(errno)),
            "set TMPDIR to a folder that you may write to");
    }
    free(folder);
}

void check_program(json_t *checks, char *const *command, const struct arguments *arguments)
{
    check_recording(checks, command[0], command, arguments);
}

void check_process(json_t *checks, const struct arguments *arguments)
{
    pid_t pid = (pid_t)option_number(arguments, "pid");
    struct option_error refusal;
    bool may_stop = family_may_be_stopped(pid, &refusal);
    bool has_agent = family_has_agent(pid);
    if (may_stop)
        add_check(checks, "access", CHECK_OK, "ljprof may stop and read process %d", pid);
    else
        add_message(checks, "access", has_agent ? CHECK_WARNING : CHECK_PROBLEM, refusal.text);
    char *name = format_text("process %d", pid);
    if (may_stop || has_agent)
        check_recording(checks, name, (char *[]){NULL}, arguments);
    free(name);
}
