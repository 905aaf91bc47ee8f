/* The interpreter is written in assembly, so every build has the same instructions, and only their operands
 * tell where a field lies. r14 is DISPATCH, rbp is L in all that is matched here,
 * and r15 is scratch or KBASE. */
#include "inspect/layout/arch/x86_64/pattern.h"
#include "inspect/layout/interpreter.h"

struct operand {
    size_t offset;             /* of the int32_t that takes it */
    const char *wide, *narrow; /* with GC64 and without; the second is NULL where they are the same */
};

#define LAYOUT(member) offsetof(struct vm_layout, member)
#define LANDMARK(member) offsetof(struct landmarks, member)
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Mostly from vm_call, which builds a C frame and links it to the thread. */
static const struct operand plain_members[] = {
    {LAYOUT(thread.global), "4C 8B 75 #1 4C 8B 7D", "44 8B 75 #1 4C 8B 7D"},
    {LAYOUT(thread.c_frame), "4C 8B 7D #1 4C 89 7C 24", NULL},
    {LAYOUT(c_frame.previous), "4C 8B 7D .. 4C 89 7C 24 #1", NULL},
    {LAYOUT(c_frame.pc), "4C 8B 7D .. 4C 89 7C 24 .. 48 89 6C 24 #1 49 81 C6",
     "4C 8B 7D .. 4C 89 7C 24 .. 89 6C 24 #1 41 81 C6"},
    {LAYOUT(c_frame.result_count), "89 54 24 #1 48 89 FD", "89 54 24 #1 89 FD"},
    {LAYOUT(c_frame.thread), "48 89 FD 48 89 7C 24 #1", "89 FD 89 7C 24 #1"},
    /* JLOOP loads the trace, then its code. */
    {LAYOUT(trace.code), "48 8B 04 C1 48 8B 40 #1", "8B 04 81 48 8B 40 #1"},
};

static const struct operand plain_landmarks[] = {
    /* IFUNCF loads KBASE; vm_record jumps through the static dispatch table. */
    {LANDMARK(constants_from_bytecode), "4C 8B 7B #1 48 8B 6C 24", "44 8B 7B #1 8B 6C 24"},
    {LANDMARK(dispatch_table_size), "41 FF A4 EE #4", NULL},
};

static const struct operand global_members[] = {
    {LAYOUT(global.vm_state), "41 C7 86 #4 FF FF FF FF", NULL},
    {LAYOUT(global.current_thread), "49 89 AE #4 41 C7 86 ** FF FF FF FF",
     "41 89 AE #4 41 C7 86 ** FF FF FF FF"},
    {LAYOUT(global.hook_mask), "41 0F B6 86 #4 A8", NULL},
    {LAYOUT(global.jit_base), "48 8B 40 .. 48 8B 6C 24 .. 49 89 96 #4",
     "48 8B 40 .. 8B 6C 24 .. 41 89 96 #4"},
    /* vm_hotloop passes J, and stores L in it. */
    {LAYOUT(global.jit), "49 8D BE #4 49 89 AE", "41 8D BE #4 49 89 AE"},
};

static const struct operand global_landmarks[] = {
    {LANDMARK(hook_count), "41 FF 8E #4", NULL},
    /* TNEW asks whether the collector is due. */
    {LANDMARK(gc_total), "49 8B 8E #4 49 3B 8E", "41 8B 8E #4 41 3B 8E"},
    {LANDMARK(gc_threshold), "49 8B 8E ** 49 3B 8E #4", "41 8B 8E ** 41 3B 8E #4"},
};

static const struct operand jit_members[] = {
    {LAYOUT(jit.traces), "49 8B 8E #4 48 8B 04 C1", "41 8B 8E #4 8B 04 81"},
    /* vm_exit_handler stores the exit's number, then the trace's. */
    {LAYOUT(jit.exit), "41 89 86 #4 41 89 8E", NULL},
    {LAYOUT(jit.parent), "41 89 86 ** 41 89 8E #4", NULL},
};

static const struct operand jit_landmarks[] = {
    {LANDMARK(jit_thread), "49 8D BE ** 49 89 AE #4", "41 8D BE ** 49 89 AE #4"},
};

static struct span interpreter_code(const struct survey *survey)
{
    const uint8_t *start = survey->description->interpreter_code;
    return (struct span){start, start + survey->description->layout.interpreter_size};
}

/* The operands are relative to a register. `origin` is the offset in their struct at which
 * that register points. */
static void read_operands(const struct survey *survey, const struct operand *operands, size_t count,
                          int32_t origin, void *target)
{
    bool gc64 = survey->description->layout.gc64;
    for (const struct operand *operand = operands; operand < operands + count; operand++) {
        int32_t value;
        if (!pattern_unanimous(interpreter_code(survey),
                               gc64 || !operand->narrow ? operand->wide : operand->narrow, &value))
            continue;
        value += origin;
        memcpy((char *)target + operand->offset, &value, sizeof value);
    }
}

/* State 2 is the collector's, which assembly never sets, unless it is Tarantool's state for builtins. */
static bool sets_builtin_state(const struct survey *survey)
{
    const struct vm_layout *layout = &survey->description->layout;
    int32_t target;
    return pattern_unanimous(interpreter_code(survey), "41 C7 86 #4 FD FF FF FF", &target) &&
           target + layout->global.dispatch == layout->global.vm_state;
}

void read_interpreter_operands(struct survey *survey)
{
    struct vm_layout *layout = &survey->description->layout;
    struct landmarks *landmarks = &survey->landmarks;
    layout->c_frame.size = (int32_t)survey->module->c_frame_size;

    /* add r14, GG_G2DISP */
    layout->gc64 = pattern_unanimous(interpreter_code(survey), "49 81 C6 #4", &layout->global.dispatch);
    if (!layout->gc64 &&
        !pattern_unanimous(interpreter_code(survey), "41 81 C6 #4", &layout->global.dispatch))
        return;
    read_operands(survey, plain_members, COUNT(plain_members), 0, layout);
    read_operands(survey, plain_landmarks, COUNT(plain_landmarks), 0, landmarks);
    read_operands(survey, global_members, COUNT(global_members), layout->global.dispatch, layout);
    read_operands(survey, global_landmarks, COUNT(global_landmarks), layout->global.dispatch, landmarks);
    survey->has_function_states = sets_builtin_state(survey);

    layout->has_jit = layout->global.jit != LAYOUT_ABSENT;
    if (!layout->has_jit)
        return;
    int32_t origin = layout->global.dispatch - layout->global.jit;
    read_operands(survey, jit_members, COUNT(jit_members), origin, layout);
    read_operands(survey, jit_landmarks, COUNT(jit_landmarks), origin, landmarks);
}
