/* The interpreter is written in assembly, so every build has the same instructions, and only their operands
 * tell where a field lies. Every build has GC64. */
#include "inspect/layout/arch/arm64/words.h"
#include "inspect/layout/interpreter.h"

/* LuaJIT's names for the registers. */
enum {
    CARG1 = REGISTER_X0,
    CARG2,
    CARG3,
    TMP0 = REGISTER_X8,
    TMP1,
    TMP2,
    TMP3,
    BASE = REGISTER_X19,
    KBASE,
    PC,
    GL,
    LREG,
    TISNIL = REGISTER_X26,
    RA,
    RC,
    SP = REGISTER_SP
};

struct operand {
    size_t offset; /* of the int32_t that takes it */
    size_t index;  /* of the instruction that has it */
    struct word_pattern pattern[MAX_PATTERN_WORDS];
};

#define LAYOUT(member) offsetof(struct vm_layout, member)
#define LANDMARK(member) offsetof(struct landmarks, member)
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* clang-format off */
/* vm_call builds a C frame, and links it to the thread. */
#define CALL_START {LOAD_X(RC, CARG1), STORE_W(CARG3, SP)}
/* JLOOP loads a trace's code. */
#define TRACE_ENTRY {LOAD_X(RA, RC), STORE_X(BASE, GL)}
/* vm_exit_handler stores the exit's number, the trace's, and L. */
#define EXIT_STORES {STORE_W(CARG1, GL), STORE_W(CARG2, GL), STORE_X(LREG, GL)}
/* clang-format on */

static const struct operand plain_members[] = {
    {LAYOUT(global.dispatch), 3, {FETCH, INDEX_DISPATCH_TABLE, ANY_WORD, LOAD_X(TMP0, TMP1)}},
    {LAYOUT(thread.global), 0, {LOAD_X(GL, LREG)}},
    {LAYOUT(thread.c_frame), 0, CALL_START},
    {LAYOUT(c_frame.result_count), 1, CALL_START},
    {LAYOUT(c_frame.previous), 0, {LOAD_X(RC, SP)}},
    {LAYOUT(c_frame.pc), 0, {STORE_X(PC, SP)}},
    {LAYOUT(c_frame.thread), 0, {LOAD_X(LREG, SP)}},
    {LAYOUT(trace.code), 0, TRACE_ENTRY},
    {LAYOUT(global.jit_base), 1, TRACE_ENTRY},
    /* The interpreter's state is -1, as nil is. */
    {LAYOUT(global.vm_state), 0, {STORE_W(TISNIL, GL)}},
    /* vm_cpcall, before its blr x3. */
    {LAYOUT(global.current_thread), 0, {STORE_X(LREG, GL), EXACTLY(0xd63f0060)}},
    {LAYOUT(global.hook_mask), 0, {LOAD_BYTE(TMP2, GL)}},
    /* vm_exit_handler passes J and sp. */
    {LAYOUT(global.jit), 0, {ADD_CONSTANT(CARG1, GL), EXACTLY(0x910003e1)}},
};

static const struct operand plain_landmarks[] = {
    {LANDMARK(constants_from_bytecode), 0, {LOAD_X_BELOW(KBASE, PC)}},
    {LANDMARK(hook_count), 0, {LOAD_W(TMP3, GL)}},
    /* Builtins ask whether the collector is due. */
    {LANDMARK(gc_total), 0, {LOAD_PAIR(CARG1, CARG2, GL)}},
};

/* After a hook, the bytecode before PC is dispatched through the static table. */
static const struct operand dispatch_landmarks[] = {
    {LANDMARK(dispatch_table_size),
     3,
     {EXACTLY(0xb85fc2b0), INDEX_DISPATCH_TABLE, ANY_WORD, LOAD_X(TMP0, TMP1)}},
};

static const struct operand jit_members[] = {
    /* JLOOP indexes them with ldr x28, [x0, x28, lsl #3]. */
    {LAYOUT(jit.traces), 0, {LOAD_X(CARG1, GL), ANY_WORD, EXACTLY(0xf87c781c)}},
    {LAYOUT(jit.exit), 0, EXIT_STORES},
    {LAYOUT(jit.parent), 1, EXIT_STORES},
};

static const struct operand jit_landmarks[] = {{LANDMARK(jit_thread), 2, EXIT_STORES}};

static struct span interpreter_code(const struct survey *survey)
{
    const uint8_t *start = survey->description->interpreter_code;
    return (struct span){start, start + survey->description->layout.interpreter_size};
}

/* `origin` is the offset that stands for the start of the operands' struct. */
static void read_operands(const struct survey *survey, const struct operand *operands, size_t count,
                          int32_t origin, void *target)
{
    for (const struct operand *operand = operands; operand < operands + count; operand++) {
        int32_t value;
        if (!words_unanimous(interpreter_code(survey), operand->pattern, operand->index, &value))
            continue;
        value -= origin;
        memcpy((char *)target + operand->offset, &value, sizeof value);
    }
}

/* Before it calls a C function, FUNCC loads the state with movn w8, #1; Tarantool's two more states make that
 * #3. mov x0, x23 follows. */
static bool has_function_states(const struct survey *survey)
{
    static const struct word_pattern pattern[MAX_PATTERN_WORDS] = {EXACTLY(0x12800068), EXACTLY(0xaa1703e0)};
    return words_find(interpreter_code(survey), pattern);
}

void read_interpreter_operands(struct survey *survey)
{
    struct vm_layout *layout = &survey->description->layout;
    struct landmarks *landmarks = &survey->landmarks;
    layout->c_frame.size = (int32_t)survey->module->c_frame_size;
    layout->gc64 = true;
    read_operands(survey, plain_members, COUNT(plain_members), 0, layout);
    read_operands(survey, plain_landmarks, COUNT(plain_landmarks), 0, landmarks);
    read_operands(survey, dispatch_landmarks, COUNT(dispatch_landmarks), layout->global.dispatch, landmarks);
    if (landmarks->gc_total != LAYOUT_ABSENT)
        landmarks->gc_threshold = landmarks->gc_total + (int32_t)sizeof(uint64_t);
    survey->has_function_states = has_function_states(survey);

    layout->has_jit = layout->global.jit != LAYOUT_ABSENT;
    if (!layout->has_jit)
        return;
    read_operands(survey, jit_members, COUNT(jit_members), layout->global.jit, layout);
    read_operands(survey, jit_landmarks, COUNT(jit_landmarks), layout->global.jit, landmarks);
}
