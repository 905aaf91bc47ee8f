#include "cli/sources/wall/coroutine_sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/random.h"
#include "cli/sources/wall/census.h"
#include "symbolize/process/procfs.h"
#include "symbolize/vm/process_vms.h"

/* Rounds take a tenth of the time, and surveys a thirtieth. A new process gets surveys at a higher pace. */
enum {
    ROUND_SPACING = 10,
    SURVEY_SPACING = 30,
    SWEEP_SPACING = 100,
    /* A late start is worth a warning if it is over 1/NOTABLE_PART of the recording, and else a note. */
    NOTABLE_PART = 20
};
#define CREDIT_OF_NEW_PROCESS (120 * MILLISECOND)
#define LONGEST_START SECOND
#define NOTABLE_DELAY (20 * MILLISECOND)
#define SHORTEST_SURVEY (MILLISECOND / 4)
#define LONGEST_SWEEP_PAUSE (2 * SECOND)

static const char may_have_missed[] =
    "some waiting coroutines may be missing: the heap was too large to be searched whole in time. Record for "
    "longer to find them all";
static const char access_denied[] =
    "the recorder may not read a process, so its waiting coroutines are missing: record as root, or with "
    "CAP_SYS_PTRACE";

struct watched_vm {
    struct found_vm vm;
    struct census *census;
    uint64_t delay; /* until its first round: for how long it may have had coroutines that are not counted */
};

struct coroutine_process {
    struct capture_process identity;
    struct wait_places places;
    struct wait_ledger ledger;
    struct live_reader heap;
    ARRAY(struct watched_vm) vms;
    vm_address noted_vm;
    struct vm_sweep sweep;
    uint64_t next_sweep, sweep_pause, sweep_cost;
    uint32_t survey_turn;
    bool is_denied;
    bool is_past_start;       /* it was running well before the recording began */
    uint64_t uncounted_since; /* its start or the recording's; 0 once a VM has been found */
    struct coroutine_process *prev, *next;
};

struct coroutine_sampler {
    uint64_t period, start;
    struct coroutine_process *processes;
    struct capture_writer *writer; /* while its capture lasts */
    uint64_t weight;
    uint64_t next_round, round_cost, random;
    uint64_t surveys_paid_until;
    uint64_t longest_delay; /* in this capture, of the VMs whose first round found a wait */
};

struct coroutine_sampler *coroutine_sampler_create(uint64_t period)
{
    struct coroutine_sampler *sampler = allocate(1, sizeof *sampler);
    *sampler =
        (struct coroutine_sampler){.period = period, .start = monotonic_now(), .random = monotonic_now()};
    return sampler;
}

void coroutine_sampler_destroy(struct coroutine_sampler *sampler)
{
    free(sampler);
}

static struct coroutine_process *process_of(const struct coroutine_sampler *sampler,
                                            const struct blocked_stacks *stacks)
{
    struct coroutine_process *process = sampler->processes;
    while (process && process->places.stacks != stacks)
        process = process->next;
    return process;
}

/* In nanoseconds, or 0 if it is not known. */
static uint64_t age_of(pid_t pid)
{
    enum {
        FIELDS_BEFORE_START = 20 /* after the name */
    };
    char line[1024];
    FILE *file = process_file_open(pid, "stat");
    const char *at = file && fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    if (file)
        fclose(file);
    for (int i = 0; at && i < FIELDS_BEFORE_START; i++)
        at = strchr(at + 1, ' ');
    return at ? read_clock(CLOCK_BOOTTIME) -
                    strtoull(at, NULL, 10) * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK))
              : 0;
}

void coroutine_sampler_watch(struct coroutine_sampler *sampler, struct blocked_stacks *stacks,
                             const struct record_process *record, struct zone_roots zones)
{
    struct coroutine_process *process = process_of(sampler, stacks);
    if (!process) {
        uint64_t now = monotonic_now();
        process = allocate(1, sizeof *process);
        process->identity = (struct capture_process){.pid = record->pid, .instance = record->birth};
        process->ledger = (struct wait_ledger){.period = sampler->period, .start = now, .random = now};
        uint64_t age = age_of((pid_t)record->pid);
        process->is_past_start = age > now - sampler->start + LONGEST_START;
        process->uncounted_since = age < now - sampler->start ? now - age : sampler->start;
        wait_places_init(&process->places, stacks);
        live_reader_init(&process->heap, &stacks->walker.process.memory);
        /* A server that keeps forking must not keep the surveys at their high pace. */
        if (!sampler->processes)
            sampler->surveys_paid_until = now;
        DL_APPEND(sampler->processes, process);
    }
    if (zones.vm_directory)
        process->places.zones.vm_directory = zones.vm_directory;
}

static void warn(const struct coroutine_sampler *sampler, const char *text)
{
    capture_write(sampler->writer, &(struct capture_notice){CAPTURE_WARNING, text});
}

static void end_waits(struct coroutine_sampler *sampler, struct coroutine_process *process,
                      struct census *census, uint64_t now)
{
    census_end_waits(census, now);
    if (census_may_have_missed(census, now - process->ledger.start))
        warn(sampler, may_have_missed);
}

static void finish(struct coroutine_sampler *sampler, struct coroutine_process *process, uint64_t now)
{
    for (size_t i = 0; i < process->vms.count; i++)
        end_waits(sampler, process, process->vms.items[i].census, now);
    if (process->is_denied)
        warn(sampler, access_denied);
    sampler->weight += wait_ledger_write(&process->ledger, sampler->writer, now, true);
}

void coroutine_sampler_forget(struct coroutine_sampler *sampler, const struct blocked_stacks *stacks)
{
    struct coroutine_process *process = process_of(sampler, stacks);
    if (sampler->writer)
        finish(sampler, process, monotonic_now());
    DL_DELETE(sampler->processes, process);
    for (size_t i = 0; i < process->vms.count; i++)
        census_destroy(process->vms.items[i].census);
    free(process->vms.items);
    vm_sweep_end(&process->sweep);
    live_reader_deinit(&process->heap);
    wait_ledger_deinit(&process->ledger);
    wait_places_deinit(&process->places);
    free(process);
}

void coroutine_sampler_note_vm(struct coroutine_sampler *sampler, const struct blocked_stacks *stacks,
                               vm_address global)
{
    if (global)
        process_of(sampler, stacks)->noted_vm = global;
}

static const struct target *target_of(const struct coroutine_process *process)
{
    return &process->places.stacks->walker.process.remote.target;
}

static bool is_watched(const struct coroutine_process *process, vm_address global)
{
    for (size_t i = 0; i < process->vms.count; i++)
        if (process->vms.items[i].vm.global == global)
            return true;
    return false;
}

/* Takes ownership of `found`. Finding the first VM takes a moment; assume that a server that is past its
 * start-up was in the same state during it. */
static void watch_vms(struct coroutine_process *process, found_vm_list found)
{
    uint64_t now = monotonic_now();
    uint64_t delay = process->uncounted_since ? now - process->uncounted_since : 0;
    uint64_t assumed = process->is_past_start && delay < LONGEST_START ? delay : 0;
    if (found.count)
        process->uncounted_since = 0;
    for (const struct found_vm *vm = found.items; vm < found.items + found.count; vm++)
        if (!is_watched(process, vm->global))
            *ARRAY_PUSH(process->vms) =
                (struct watched_vm){.vm = *vm,
                                    .census = census_create(*vm, &process->heap.reader, &process->places,
                                                            &process->ledger, now - assumed),
                                    .delay = delay - assumed};
    free(found.items);
}

static bool has_build(struct coroutine_process *process)
{
    if (!target_of(process)->builds[0].interpreter_start)
        blocked_stacks_refresh(process->places.stacks);
    return target_of(process)->builds[0].interpreter_start;
}

static void watch_noted_vm(struct coroutine_process *process)
{
    found_vm_list found = {0};
    const struct vm_build *builds = target_of(process)->builds;
    if (process->noted_vm && !is_watched(process, process->noted_vm))
        for (const struct vm_build *build = builds;
             build < builds + TARGET_MAX_VM_BUILDS && build->interpreter_start; build++)
            vm_list_add(&found, &process->heap.reader, build, process->noted_vm);
    process->noted_vm = 0;
    watch_vms(process, found);
}

static void sweep_for_vms(struct coroutine_process *process, uint64_t deadline)
{
    uint64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    struct process_memory *memory = process->heap.memory;
    errno = 0;
    if (!process->sweep.is_open && has_build(process))
        vm_sweep_begin(&process->sweep, memory->pid);
    process->is_denied = !process->sweep.is_open && (errno == EPERM || errno == EACCES);
    found_vm_list found = {0};
    bool is_done =
        vm_sweep_continue(&process->sweep, &process->heap.reader, target_of(process), deadline, &found);
    process->is_denied |= memory->error == EPERM;
    process->sweep_cost += read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
    watch_vms(process, found);
    if (!is_done)
        return;
    vm_sweep_end(&process->sweep);
    uint64_t pause = 2 * process->sweep_pause + MILLISECOND;
    process->sweep_pause = pause < LONGEST_SWEEP_PAUSE ? pause : LONGEST_SWEEP_PAUSE;
    process->next_sweep = monotonic_now() + process->sweep_pause +
                          (process->vms.count ? process->sweep_cost * SWEEP_SPACING : 0);
    process->sweep_cost = 0;
}

static void take_round(struct coroutine_sampler *sampler, struct coroutine_process *process, bool is_last)
{
    capture_id owner = capture_write(sampler->writer, &process->identity);
    reader_forget(&process->heap.reader);
    watch_noted_vm(process);
    if (!process->vms.count)
        return;
    /* Their time belongs to no thread, so they get a thread record of their own. */
    wait_places_begin_round(
        &process->places, owner,
        capture_write(sampler->writer, &(struct capture_thread){.process = owner, .name = "coroutines"}));
    for (size_t i = process->vms.count; i--;) {
        struct watched_vm *watched = &process->vms.items[i];
        if (watched->vm.build->interpreter_start &&
            vm_is_open(&process->heap.reader, watched->vm.build, watched->vm.global)) {
            census_take(watched->census, monotonic_now(), is_last);
            if (watched->delay > sampler->longest_delay && census_has_waits(watched->census))
                sampler->longest_delay = watched->delay;
            watched->delay = 0;
            continue;
        }
        end_waits(sampler, process, watched->census, monotonic_now());
        census_destroy(watched->census);
        *watched = process->vms.items[--process->vms.count];
    }
    sampler->weight += wait_ledger_write(&process->ledger, sampler->writer, monotonic_now(), false);
}

static void take_rounds(struct coroutine_sampler *sampler, bool is_last)
{
    uint64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    for (struct coroutine_process *process = sampler->processes; process; process = process->next)
        take_round(sampler, process, is_last);
    sampler->round_cost = (3 * sampler->round_cost + read_clock(CLOCK_THREAD_CPUTIME_ID) - start) / 4;
    /* Random intervals avoid lockstep with a periodic program. */
    uint64_t pause = sampler->round_cost * (ROUND_SPACING - 1);
    sampler->next_round = monotonic_now() + pause / 2 + pause * (next_random(&sampler->random) % 1024) / 1024;
}

static void survey(struct coroutine_sampler *sampler, struct coroutine_process *process, uint64_t now)
{
    uint64_t deadline = now + (sampler->period / 4 > SHORTEST_SURVEY ? sampler->period / 4 : SHORTEST_SURVEY);
    uint32_t turn = process->survey_turn++;
    if (now >= process->next_sweep && (!process->vms.count || turn % 3 == 0))
        sweep_for_vms(process, deadline);
    else if (process->vms.count && process->vms.items[turn % process->vms.count].vm.build->interpreter_start)
        census_survey(process->vms.items[turn % process->vms.count].census, deadline);
}

/* The processes take turns, but one whose VM has yet to be found does not wait for its turn. */
static void survey_in_turn(struct coroutine_sampler *sampler, uint64_t now)
{
    if (sampler->surveys_paid_until < now)
        sampler->surveys_paid_until = now;
    if (!sampler->processes || sampler->surveys_paid_until > now + CREDIT_OF_NEW_PROCESS * SURVEY_SPACING)
        return;
    uint64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    struct coroutine_process *first = sampler->processes;
    for (struct coroutine_process *process = first; process; process = process->next)
        if (process == first || !process->vms.count)
            survey(sampler, process, monotonic_now());
    if (first->next) {
        DL_DELETE(sampler->processes, first);
        DL_APPEND(sampler->processes, first);
    }
    sampler->surveys_paid_until += (read_clock(CLOCK_THREAD_CPUTIME_ID) - start) * SURVEY_SPACING;
}

static void tell_of_delay(struct coroutine_sampler *sampler)
{
    uint64_t delay = sampler->longest_delay;
    sampler->longest_delay = 0;
    if (delay < NOTABLE_DELAY)
        return;
    char *text =
        format_text("up to the first %" PRIu64 " ms of coroutines' waiting are missing, because it took "
                    "that long to find their VM: a longer recording makes that a smaller share",
                    delay / MILLISECOND);
    bool is_notable = delay > (monotonic_now() - sampler->start) / NOTABLE_PART;
    capture_write(sampler->writer,
                  &(struct capture_notice){is_notable ? CAPTURE_WARNING : CAPTURE_NOTE, text});
    free(text);
}

uint64_t coroutine_sampler_look(struct coroutine_sampler *sampler, struct capture_writer *writer,
                                bool is_last)
{
    sampler->writer = writer;
    if (is_last || monotonic_now() >= sampler->next_round)
        take_rounds(sampler, is_last);
    if (is_last) {
        for (struct coroutine_process *process = sampler->processes; process; process = process->next)
            finish(sampler, process, monotonic_now());
        tell_of_delay(sampler);
        sampler->writer = NULL;
    } else {
        survey_in_turn(sampler, monotonic_now());
    }
    uint64_t weight = sampler->weight;
    sampler->weight = 0;
    return weight;
}
