#include "tests/oracle/tally.h"

#include <dlfcn.h>
#include <jansson.h>
#include <stdio.h>
#include <uthash.h>

#include "base/allocate.h"
#include "symbolize/interpreter/arch/code.h"

struct finding {
    uint64_t key;
    uint64_t count;
    enum verdict verdict;
    struct step example;
    stack_id first, last;
    UT_hash_handle hh;
};

static const char *const verdict_names[VERDICT_COUNT] = {"right", "caller", "unknown", "wrong"};

static const struct subject *subject;
static uint64_t counts[VM_STATE_COUNT][VERDICT_COUNT], marks;
static bool was_stepped[VM_MAX_INTERPRETER_SIZE];
static struct finding *findings;

void tally_init(const struct subject *given)
{
    subject = given;
}

void tally_step(const struct step *step, enum verdict verdict, stack_id first, stack_id last)
{
    counts[step->answer.state][verdict]++;
    if (step->area == AREA_INTERPRETER)
        was_stepped[step->pc - subject->module.interpreter_start] = true;
    if (verdict == VERDICT_RIGHT)
        return;
    uint64_t key = step->pc * VERDICT_COUNT + verdict;
    struct finding *finding;
    HASH_FIND(hh, findings, &key, sizeof key, finding);
    if (!finding) {
        finding = allocate(1, sizeof *finding);
        *finding =
            (struct finding){.key = key, .verdict = verdict, .example = *step, .first = first, .last = last};
        HASH_ADD(hh, findings, key, sizeof key, finding);
    }
    finding->count++;
}

void tally_mark(void)
{
    marks++;
}

/* The nearest handler at or below the offset. Shared code lies between and after the handlers. */
static json_t *describe_interpreter_offset(uint32_t offset)
{
    const struct vm_layout *layout = &subject->vm.layout;
    uint32_t nearest = 0;
    for (uint32_t i = 0; i < layout->handler_count; i++)
        if (layout->handlers[i] <= offset && layout->handlers[i] >= layout->handlers[nearest])
            nearest = i;
    const char *name = nearest < VM_MAX_OPCODES ? subject->vm.opcode_names[nearest] : "";
    uint32_t distance = offset - layout->handlers[nearest];
    return *name ? json_sprintf("interpreter+0x%04x (%s+%u)", offset, name, distance)
                 : json_sprintf("interpreter+0x%04x (opcode %u+%u)", offset, nearest, distance);
}

static json_t *describe_address(const struct step *step)
{
    Dl_info info;
    if (step->area == AREA_INTERPRETER)
        return describe_interpreter_offset((uint32_t)(step->pc - subject->module.interpreter_start));
    if (dladdr((const void *)step->pc, &info))
        return json_sprintf("%s+0x%05lx", basename(info.dli_fname), step->pc - (vm_address)info.dli_fbase);
    return step->answer.trace
               ? json_sprintf("trace %u+0x%04x", step->answer.trace, step->answer.trace_position)
               : json_sprintf("generated code ending in 0x%04lx", step->pc & 0xffff);
}

static json_t *describe_stack(stack_id stack)
{
    char text[512];
    stack_describe(stack, &subject->vm, text, sizeof text);
    return json_string(text);
}

static json_t *describe_remark(const struct step *step)
{
    const struct answer *answer = &step->answer;
    if (answer->is_unknown)
        return json_string(unknown_frame_name(answer->unknown_reason));
    if (step->wrong_native)
        return json_sprintf("native frame %u is wrong or out of place", step->wrong_native);
    if (answer->trace && step->area != AREA_TRACE)
        return json_sprintf("from trace %u at 0x%x", answer->trace, answer->trace_position);
    return json_string("");
}

static json_t *list_findings(void)
{
    json_t *list = json_array();
    for (const struct finding *finding = findings; finding; finding = finding->hh.next) {
        const struct step *step = &finding->example;
        stack_id got = step->answer.inner_end ? step->answer.inner_end : step->answer.stack;
        json_array_append_new(
            list, json_pack("{so ss sI ss so so so so}", "address", describe_address(step), "verdict",
                            verdict_names[finding->verdict], "count", (json_int_t)finding->count, "state",
                            vm_state_name(step->answer.state), "got", describe_stack(got), "first",
                            describe_stack(finding->first), "last", describe_stack(finding->last), "remark",
                            describe_remark(step)));
    }
    return list;
}

static json_t *list_counts(void)
{
    json_t *states = json_object();
    for (enum vm_state state = 0; state < VM_STATE_COUNT; state++) {
        json_t *row = json_object();
        for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
            json_object_set_new(row, verdict_names[verdict],
                                json_integer((json_int_t)counts[state][verdict]));
        json_object_set_new(states, vm_state_name(state), row);
    }
    return states;
}

/* Whether each instruction of the interpreter was stepped. */
static json_t *list_coverage(void)
{
    struct interpreter_code code;
    if (!interpreter_code_init(&code, subject->vm.interpreter_code, subject->vm.layout.interpreter_size))
        give_up("the interpreter's code cannot be decoded to its end");
    json_t *list = json_array();
    for (size_t i = 0; i < code.count; i++) {
        uint32_t offset = code.instructions[i].offset;
        json_array_append_new(list,
                              json_pack("[ob]", describe_interpreter_offset(offset), was_stepped[offset]));
    }
    interpreter_code_deinit(&code);
    return list;
}

void tally_print(void)
{
    json_t *result =
        json_pack("{ss sI so so so}", "version", subject->vm.version, "marks", (json_int_t)marks, "states",
                  list_counts(), "findings", list_findings(), "interpreter", list_coverage());
    json_dumpf(result, stdout, JSON_COMPACT);
    json_decref(result);
}
