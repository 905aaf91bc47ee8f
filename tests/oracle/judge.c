#include "tests/oracle/judge.h"

#include "base/allocate.h"
#include "tests/oracle/tally.h"
#include "tests/oracle/truth.h"

static struct checkpoint before;
static ARRAY(struct step) pending;
static ARRAY(stack_id) allowed;
static bool has_entered_trace; /* since the checkpoint */
static bool has_passed_mark;   /* in a trace, since the checkpoint */
static uint32_t position = 1;  /* the last event of the reference that the run is known to have reached */

static bool is_lua(stack_id stack)
{
    return stack_top(stack)->frame.kind == FUNCTION_LUA;
}

static bool keeps_both_ends(const struct answer *answer, stack_id truth)
{
    enum {
        LEAST_KEPT = 1000
    };
    uint32_t outer = stack_top(answer->stack)->depth, inner = stack_top(answer->inner_end)->depth;
    uint32_t depth = stack_top(truth)->depth;
    return outer && outer + inner >= LEAST_KEPT && outer + inner <= depth &&
           stack_prefix(truth, outer) == answer->stack &&
           stack_rebase(truth, depth - inner, 0) == answer->inner_end;
}

static enum verdict compare(const struct answer *answer, stack_id truth)
{
    if (answer->inner_end)
        return keeps_both_ends(answer, truth) ? VERDICT_RIGHT : VERDICT_WRONG;
    if (answer->stack == truth)
        return VERDICT_RIGHT;
    const struct stack_node *top = stack_top(answer->stack);
    stack_id cut = answer->may_be_deeper ? stack_prefix(truth, top->depth) : truth;
    bool lacks_line = top->frame.line == LINE_UNKNOWN && top->caller == stack_top(cut)->caller &&
                      top->frame.function == stack_top(cut)->frame.function;
    if (cut != answer->stack && !lacks_line)
        return VERDICT_WRONG;
    return answer->trace ? VERDICT_CALLER : VERDICT_UNKNOWN;
}

/* Finds the best match among allowed[*first..end), and moves *first up to it. */
static void judge(const struct step *step, size_t *first, size_t end)
{
    enum verdict best = VERDICT_WRONG;
    size_t start = *first;
    for (size_t i = start; i < end && best != VERDICT_RIGHT; i++) {
        enum verdict verdict = compare(&step->answer, allowed.items[i]);
        best = verdict < best ? verdict : best;
        if (verdict == VERDICT_RIGHT)
            *first = i;
    }
    if (step->answer.is_unknown)
        best = VERDICT_UNKNOWN;
    else if (step->wrong_native)
        best = VERDICT_WRONG;
    tally_step(step, best, allowed.items[start], allowed.items[end - 1]);
}

static void allow(stack_id stack)
{
    if (!allowed.count || allowed.items[allowed.count - 1] != stack)
        *ARRAY_PUSH(allowed) = stack;
}

/* A return passes through the builtins and C functions below, such as pcall, and ends at the line of the
 * call. */
static void allow_return_from(stack_id stack)
{
    do
        allow(stack = stack_top(stack)->caller);
    while (stack && !is_lua(stack));
}

/* An error stops at builtins and C functions, and at the line that called the one that catches it. */
static void allow_unwinding(stack_id stack, stack_id after)
{
    uint32_t depth = stack_top(after)->depth;
    while (stack_top(stack)->depth > depth) {
        stack = stack_top(stack)->caller;
        if (!is_lua(stack) || stack_top(stack)->depth == depth)
            allow(stack);
    }
}

static void allow_transition(struct checkpoint after, bool has_unwound)
{
    uint32_t depth = stack_top(before.stack)->depth;
    bool goes_deeper = stack_top(after.stack)->depth > depth;
    allow(before.stack);
    if (after.resumed) {
        allow(after.resumed);
        allow_return_from(after.resumed);
    } else if (has_unwound || (before.is_return && stack_top(after.stack)->depth < depth) ||
               (!is_lua(before.stack) && stack_top(after.stack)->depth < depth)) {
        allow_unwinding(before.stack, after.stack);
    } else if (before.is_return || (!is_lua(before.stack) && !goes_deeper && after.stack != before.stack)) {
        allow_return_from(before.stack);
    }
    allow(after.stack);
}

/* The answers must go through the allowed stacks in order. The C code of a builtin or C function runs before
 * it returns. One in assembly may have none, and return straight into the stitching of a trace. */
static void judge_interpreted(struct checkpoint after)
{
    allow_transition(after, pending.count && pending.items[pending.count - 1].is_unwinding);
    size_t reached = 0;
    bool is_in_own_code = !is_lua(before.stack) && !after.switches_thread &&
                          stack_top(after.stack)->depth < stack_top(before.stack)->depth;
    for (size_t i = 0; i < pending.count; i++) {
        const struct step *step = &pending.items[i];
        bool is_native = step->area == AREA_NATIVE;
        if (step->enters_compiler || (i && !is_native && pending.items[i - 1].area == AREA_NATIVE))
            is_in_own_code = false;
        size_t first = 0;
        if (is_native && is_in_own_code && !step->is_unwinding)
            judge(step, &first, 1);
        else
            judge(step, &reached, allowed.count);
    }
}

static void allow_events(uint32_t first, uint32_t last)
{
    for (uint32_t event = first; event <= last; event++)
        allow(reference_stack(event));
}

/* From the last mark, or from where the trace was entered, to the next mark. */
static void allow_way_onward(void)
{
    uint32_t first = position, last = reference_next_mark(position);
    if (!has_passed_mark) {
        allow(before.stack);
        while (first < last && reference_stack(first) != before.stack)
            first++;
        first = reference_stack(first) == before.stack ? first : position;
    }
    allow_events(first, last);
}

/* The compiler moves loads and guards about between two marks, so no order is asked for. */
static void judge_compiled(size_t count)
{
    for (size_t i = 0; i < count; i++)
        judge(&pending.items[i], &(size_t){0}, allowed.count);
}

void judge_step(const struct step *step)
{
    has_entered_trace |= step->area == AREA_TRACE;
    *ARRAY_PUSH(pending) = *step;
}

void judge_mark(uint32_t event)
{
    if (has_entered_trace && pending.count) {
        allowed.count = 0;
        allow_way_onward();
        /* An exit may go back to before the last mark, and a dead result leaves a mark out. */
        if (event != reference_next_mark(position))
            allow_events(event > position ? position : reference_previous_mark(event), event);
        judge_compiled(pending.count - 1);
        allowed.count = 0;
        allow(reference_stack(event));
        judge(&pending.items[pending.count - 1], &(size_t){0}, 1);
        tally_mark();
        pending.count = 0;
        has_passed_mark = true;
    }
    position = event;
}

void judge_checkpoint(struct checkpoint checkpoint)
{
    allowed.count = 0;
    if (has_entered_trace) {
        allow_way_onward();
        allow(checkpoint.stack);
        judge_compiled(pending.count);
    } else {
        judge_interpreted(checkpoint);
    }
    before = checkpoint;
    pending.count = 0;
    has_entered_trace = has_passed_mark = false;
}
