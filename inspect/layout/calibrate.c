#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "inspect/layout/child.h"
#include "inspect/layout/learn.h"
#include "inspect/layout/scratch.h"

enum {
    /* Calibration takes 2 ms. The rest is a margin for a loaded machine. */
    DEADLINE_MILLISECONDS = 1000
};

static void calibrate_builtin_code(struct scratch *scratch)
{
    scratch_run(scratch, "=code", "if package.preload.ffi then require('ffi') end");
    learn_builtins(scratch->survey->description, &scratch->reader, scratch->survey->module->interpreter_start,
                   scratch->global);
}

static const struct stage {
    void (*run)(struct scratch *scratch);
    uint32_t features; /* that it checks */
    uint32_t needs;    /* it is skipped if one of these is unverified */
    const char *subject;
} stages[] = {
    {calibrate_threads, VM_FEATURE_LUA_STACKS, 0, "the layout of threads"},
    {calibrate_functions, VM_FEATURE_LUA_STACKS, 0, "the layout of functions"},
    {calibrate_collector, VM_FEATURE_GC_PHASES, 0, "the collector's state"},
    {calibrate_builtins, VM_FEATURE_BUILTIN_NAMES, 0, "the builtins' ids"},
    {calibrate_heap, VM_FEATURE_HEAP_NAMES, 0, "the layout of tables"},
    {calibrate_builtin_code, 0, VM_FEATURE_GC_PHASES | VM_FEATURE_HEAP_NAMES, "the builtins' code"},
    /* Last, as compiling and aborting reach into libgcc and so into malloc,
     * whose locks another thread may hold. */
    {calibrate_traces, VM_FEATURE_TRACES, VM_FEATURE_TRACES, "the layout of traces"},
    {calibrate_snapshots, VM_FEATURE_SNAPSHOTS, VM_FEATURE_TRACES, "the layout of snapshots"},
    {calibrate_penalties, VM_FEATURE_PENALTIES, VM_FEATURE_TRACES, "the penalty cache"},
    {calibrate_profile_mode, VM_FEATURE_PRECISE, VM_FEATURE_TRACES, "the profiling mode"},
};

/* Shared with the child. Results that it has stored remain valid even if it then dies. */
struct calibration {
    struct lua_api api;
    struct survey survey;
    struct vm_description description;
    const struct stage *running;
};

static bool in_doubt(const struct survey *survey, uint32_t features)
{
    for (unsigned bit = 0; bit < VM_FEATURE_COUNT; bit++)
        if ((features >> bit & 1) && survey->doubts[bit])
            return true;
    return false;
}

static int run_stages(void *context)
{
    struct calibration *calibration = context;
    child_end_when_stuck();
    struct scratch *scratch = scratch_open(&calibration->survey, &calibration->api);
    if (!scratch)
        return 1;
    for (const struct stage *stage = stages; stage < stages + sizeof stages / sizeof *stages; stage++) {
        if (in_doubt(scratch->survey, stage->needs | VM_FEATURE_LUA_STACKS) ||
            ((stage->features & VM_FEATURES_OF_JIT) && !scratch->layout->has_jit))
            continue;
        calibration->running = stage;
        stage->run(scratch);
        calibration->running = NULL;
        if (stage->run == calibrate_functions)
            calibration->description.evidence |= VM_EVIDENCE_SCRATCH_VM;
    }
    return 0;
}

static bool can_observe(const struct vm_layout *layout)
{
    return layout->thread.global != LAYOUT_ABSENT && layout->thread.c_frame != LAYOUT_ABSENT &&
           layout->global.dispatch > 0 && layout->global.dispatch <= MAX_STATE_SIZE;
}

void calibrate(struct survey *survey)
{
    struct vm_description *description = survey->description;
    struct lua_api api;
    if (!can_observe(&description->layout) || !lua_api_find(survey->module, &api))
        return;
    struct calibration *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return;
    /* The interpreter's code comes last, and the child has no use for it. */
    size_t size = offsetof(struct vm_description, interpreter_code);
    shared->api = api;
    shared->survey = *survey;
    shared->survey.description = &shared->description;
    memcpy(&shared->description, description, size);

    int status = run_in_child(run_stages, shared, DEADLINE_MILLISECONDS);

    memcpy(description, &shared->description, size);
    memcpy(survey->doubts, shared->survey.doubts, sizeof survey->doubts);
    if (status != CHILD_NOT_STARTED && WIFSIGNALED(status) && shared->running &&
        (WTERMSIG(status) == SIGSEGV || WTERMSIG(status) == SIGBUS))
        survey_doubt(survey, shared->running->features, shared->running->subject);
    munmap(shared, sizeof *shared);
}
