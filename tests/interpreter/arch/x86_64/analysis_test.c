/* The analysis of the system's LuaJIT, against what that interpreter's source says of its registers. */
#include "tests/interpreter/system_luajit.h"

#include "symbolize/interpreter/arch/x86_64/code.h"

static void bytecodes_start_with_base_in_rdx_and_pc_in_rbx(void **state)
{
    (void)state;
    assert_true(interpreter_analyse(&real, &map));
    for (int32_t opcode = 0; opcode < real.layout.opcode.first_header; opcode++) {
        const struct interpreter_rule *rule = rule_at(real.layout.handlers[opcode]);
        assert_int_equal(rule->kind, RULE_FRAMES);
        assert_int_equal(rule->base, REGISTER_RDX);
        assert_int_equal(rule->stack_offset, 0);
        /* A function's header jumps to JLOOP, and a vararg return back to RET0, with other PCs. */
        if (strcmp(real.opcode_names[opcode], "JLOOP") == 0 || strcmp(real.opcode_names[opcode], "RET0") == 0)
            continue;
        assert_int_equal(rule->pc, REGISTER_RBX);
        assert_int_equal(rule->pc_form, PC_AFTER);
    }
    assert_int_equal(rule_at(handler_of("IFUNCF"))->pc_form, PC_AT_HEADER);
}

static void during_a_helper_base_is_not_taken_from_rdx(void **state)
{
    (void)state;
    struct interpreter_code code;
    assert_true(interpreter_analyse(&real, &map));
    assert_true(interpreter_code_init(&code, real.interpreter_code, real.layout.interpreter_size));
    const struct machine_instruction *call = instruction_at(&code, handler_of("FNEW"));
    while (call->operation != OPERATION_CALL)
        call++;
    const struct interpreter_rule *rule = rule_at(call->offset + call->size - 1);
    assert_int_equal(rule->kind, RULE_FRAMES);
    assert_int_equal(rule->base, SOURCE_THREAD);
    interpreter_code_deinit(&code);
}

static void register_that_an_instruction_overwrites_is_no_longer_trusted(void **state)
{
    (void)state;
    static const uint8_t clear_rbx[] = {0x31, 0xdb, 0x90, 0x90};
    uint32_t start = handler_of("MOV");
    changed = real;
    memcpy(changed.interpreter_code + start, clear_rbx, sizeof clear_rbx);
    assert_true(interpreter_analyse(&changed, &map));
    assert_int_equal(rule_at(start)->pc, REGISTER_RBX);
    assert_int_not_equal(rule_at(start + 2)->pc, REGISTER_RBX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytecodes_start_with_base_in_rdx_and_pc_in_rbx),
        cmocka_unit_test(during_a_helper_base_is_not_taken_from_rdx),
        cmocka_unit_test(register_that_an_instruction_overwrites_is_no_longer_trusted),
        cmocka_unit_test(other_code_is_refused),
    };
    return cmocka_run_group_tests(tests, describe_luajit, NULL);
}
