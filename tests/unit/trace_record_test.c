/* Trace records whose parts contradict each other, as no VM would send them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/allocate.h"
#include "contract/arch/registers.h"
#include "contract/record_types.h"
#include "symbolize/trace/model/model.h"
#include "symbolize/trace/trace.h"

enum {
    BYTECODE = 0x1000, /* the address of the one function's code */
    BYTECODE_COUNT = 3,
    RETURN_POSITION = 1,
    TAIL_CALL_POSITION = 2,
    CONSTANT_REF = IR_NIL_REF - 1,
    OPCODE_RETF = 1
};

static const struct vm_description vm = {.layout.features = VM_FEATURE_SNAPSHOTS,
                                         .ir_opcode_names[OPCODE_RETF] = "RETF"};

/* A trace without GC64 and without machine code, between two equal snapshots. */
struct specimen {
    struct trace_function functions[2];
    uint32_t constant; /* a pointer, at CONSTANT_REF; the snapshots have it in the function's slot */
    uint32_t pc;
    uint16_t return_count; /* of RETF instructions, each to that pointer */
};

static struct prototype *new_prototype(void)
{
    static const struct instruction code[BYTECODE_COUNT] = {
        {OP_FUNCF, 0, 0}, {OP_RET0, 0, 1}, {OP_CALLT, 0, 1}};
    struct prototype *prototype = allocate(1, sizeof *prototype);
    *prototype = (struct prototype){
        .shape.bytecode_count = BYTECODE_COUNT, .code = copy_bytes(code, sizeof code), .references = 1};
    return prototype;
}

static struct trace *parse(const struct specimen *specimen)
{
    const struct ir_instruction start[] = {
        {(uint16_t)specimen->constant, (uint16_t)(specimen->constant >> 16), .opcode = IR_CONSTANT_POINTER},
        {.opcode = IR_CONSTANT_PRIMITIVE},
        {0}};
    const struct ir_instruction retf = {.right = CONSTANT_REF, .opcode = OPCODE_RETF};
    const struct trace_snapshot snapshots[] = {
        {.ref = IR_BASE_REF + 1, .entry_count = 1},
        {.ref = (uint16_t)(IR_BASE_REF + 1 + specimen->return_count), .entry_count = 1}};
    const uint32_t map[] = {CONSTANT_REF, specimen->pc};
    struct record_trace header = {.start_pc = BYTECODE,
                                  .function_count = COUNT_OF(specimen->functions),
                                  .constant_count = 2,
                                  .instruction_count = 1U + specimen->return_count,
                                  .snapshot_count = COUNT_OF(snapshots),
                                  .map_count = COUNT_OF(map)};
    void *payload = allocate(1, trace_record_size(&header));
    void *next = mempcpy(payload, &header, sizeof header);
    next = mempcpy(mempcpy(next, specimen->functions, sizeof specimen->functions), start, sizeof start);
    for (uint32_t i = 0; i < specimen->return_count; i++)
        next = mempcpy(next, &retf, sizeof retf);
    memcpy(mempcpy(next, snapshots, sizeof snapshots), map, sizeof map);

    struct prototype *prototypes[PROTOTYPE_SLOTS] = {new_prototype()};
    struct trace *trace = trace_parse(&vm, payload, trace_record_size(&header), prototypes);
    assert_non_null(trace);
    prototype_release(prototypes[0]);
    free(payload);
    return trace;
}

static void a_pc_beyond_a_functions_code_is_not_taken_for_that_function(void **state)
{
    (void)state;
    struct trace *trace = parse(&(struct specimen){
        .functions = {{BYTECODE, UINT32_MAX, NO_SLOT, 0}, {BYTECODE, BYTECODE_COUNT, 0, CONSTANT_REF}},
        .pc = 0xf0000000,
        .return_count = 1});
    assert_int_equal(trace_place_of_exit(trace, 0).frames[0].kind, FRAME_UNKNOWN);
    trace_free(trace);
}

static void returns_to_a_tail_call_do_not_exhaust_the_stack(void **state)
{
    (void)state;
    struct trace *trace = parse(&(struct specimen){.functions = {{BYTECODE, BYTECODE_COUNT, 0, 0}},
                                                   .constant = BYTECODE + 4 * (TAIL_CALL_POSITION + 1),
                                                   .pc = BYTECODE + 4 * RETURN_POSITION,
                                                   .return_count = 16000});
    trace_instructions(trace, &(size_t){0});
    struct trace_frame frame = trace_place_of_exit(trace, 0).frames[0];
    assert_int_equal(frame.kind, FRAME_LUA);
    assert_int_equal(frame.position, RETURN_POSITION);
    trace_free(trace);
}

/* Each snapshot is followed by one RETF, whose code is as short as an instruction can be. */
static struct trace *parse_long_trace(uint16_t length)
{
    const uint32_t no_operation = ELF_MACHINE == EM_X86_64 ? 0x90 : 0xd503201f;
    const struct ir_instruction start[] = {{.opcode = IR_CONSTANT_PRIMITIVE}, {0}};
    const struct ir_instruction retf = {.opcode = OPCODE_RETF, .type = IR_TYPE_GUARD};
    const uint32_t pc = BYTECODE + 4 * RETURN_POSITION;
    struct record_trace header = {.start_pc = BYTECODE,
                                  .code_size = length * CODE_UNIT_SIZE,
                                  .function_count = 1,
                                  .constant_count = 1,
                                  .instruction_count = 1U + length,
                                  .snapshot_count = length,
                                  .map_count = 1,
                                  .code_count = length * CODE_UNIT_SIZE};
    void *payload = allocate(1, trace_record_size(&header));
    void *next = mempcpy(payload, &header, sizeof header);
    next = mempcpy(next, &(struct trace_function){BYTECODE, BYTECODE_COUNT, 0, 0},
                   sizeof(struct trace_function));
    next = mempcpy(next, start, sizeof start);
    for (uint16_t i = 0; i < length; i++)
        next = mempcpy(next, &retf, sizeof retf);
    for (uint16_t i = 0; i < length; i++) {
        struct trace_snapshot snapshot = {.ref = (uint16_t)(IR_BASE_REF + 1 + i),
                                          .code_offset = (uint16_t)(i * CODE_UNIT_SIZE)};
        next = mempcpy(next, &snapshot, sizeof snapshot);
    }
    next = mempcpy(next, &pc, sizeof pc);
    for (uint16_t i = 0; i < length; i++)
        next = mempcpy(next, &no_operation, CODE_UNIT_SIZE);
    struct prototype *prototypes[PROTOTYPE_SLOTS] = {new_prototype()};
    struct trace *trace = trace_parse(&vm, payload, trace_record_size(&header), prototypes);
    assert_non_null(trace);
    prototype_release(prototypes[0]);
    free(payload);
    return trace;
}

static void one_sample_costs_the_same_in_a_trace_ten_times_as_long(void **state)
{
    (void)state;
    struct trace *usual = parse_long_trace(200), *large = parse_long_trace(2000);
    assert_int_equal(trace_place_at(usual, 100).frames[0].kind, FRAME_LUA);
    assert_int_equal(trace_place_at(large, 1000).frames[0].kind, FRAME_LUA);
    assert_true(usual->replayed_steps && usual->decoded_instructions);
    assert_int_equal(large->replayed_steps, usual->replayed_steps);
    assert_int_equal(large->decoded_instructions, usual->decoded_instructions);
    trace_free(usual);
    trace_free(large);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pc_beyond_a_functions_code_is_not_taken_for_that_function),
        cmocka_unit_test(one_sample_costs_the_same_in_a_trace_ten_times_as_long),
        cmocka_unit_test(returns_to_a_tail_call_do_not_exhaust_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
