/* The analysis of the system's LuaJIT, against what that interpreter's source says of its registers. */
#include "tests/interpreter/system_luajit.h"

#include "symbolize/interpreter/arch/arm64/code.h"

static void bytecodes_start_with_base_in_x19_and_pc_in_x21(void **state)
{
    (void)state;
    assert_true(interpreter_analyse(&real, &map));
    for (int32_t opcode = 0; opcode < real.layout.opcode.first_header; opcode++) {
        const struct interpreter_rule *rule = rule_at(real.layout.handlers[opcode]);
        assert_int_equal(rule->kind, RULE_FRAMES);
        assert_int_equal(rule->base, REGISTER_X19);
        assert_int_equal(rule->stack_offset, 0);
        assert_int_equal(rule->pc, REGISTER_X21);
        assert_int_equal(rule->pc_form, PC_AFTER);
    }
    assert_int_equal(rule_at(handler_of("IFUNCF"))->pc_form, PC_AT_HEADER);
}

static const struct interpreter_rule *rule_during_first_call(const char *opcode)
{
    struct interpreter_code code;
    assert_true(interpreter_code_init(&code, real.interpreter_code, real.layout.interpreter_size));
    const struct machine_instruction *call = instruction_at(&code, handler_of(opcode));
    while (call->operation != OPERATION_CALL)
        call++;
    const struct interpreter_rule *rule = rule_at(call->offset + call->size - 1);
    interpreter_code_deinit(&code);
    return rule;
}

static void x19_serves_during_a_helper_only_if_that_cannot_move_the_stack(void **state)
{
    (void)state;
    assert_true(interpreter_analyse(&real, &map));
    assert_int_equal(rule_during_first_call("FNEW")->base, SOURCE_THREAD);
    assert_int_equal(rule_during_first_call("POW")->base, REGISTER_X19);
}

static void every_instruction_that_can_run_has_a_rule_with_a_base(void **state)
{
    (void)state;
    assert_true(interpreter_analyse(&real, &map));
    assert_int_equal(map.saved_register_count, 10);
    for (uint32_t offset = 0; offset < real.layout.interpreter_size; offset += INSTRUCTION_SIZE) {
        const struct interpreter_rule *rule = rule_at(offset);
        /* JFUNCV is never used, and is one breakpoint. */
        assert_true(rule->kind != RULE_UNKNOWN || offset == handler_of("JFUNCV"));
        assert_true(rule->kind != RULE_FRAMES || (rule->base != SOURCE_NONE && rule->link != SOURCE_NONE));
    }
}

static void register_that_an_instruction_overwrites_is_no_longer_trusted(void **state)
{
    (void)state;
    static const uint32_t clear_x21 = 0xd2800015;
    uint32_t start = handler_of("MOV");
    changed = real;
    memcpy(changed.interpreter_code + start, &clear_x21, sizeof clear_x21);
    assert_true(interpreter_analyse(&changed, &map));
    assert_int_equal(rule_at(start)->pc, REGISTER_X21);
    assert_int_not_equal(rule_at(start + INSTRUCTION_SIZE)->pc, REGISTER_X21);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytecodes_start_with_base_in_x19_and_pc_in_x21),
        cmocka_unit_test(x19_serves_during_a_helper_only_if_that_cannot_move_the_stack),
        cmocka_unit_test(every_instruction_that_can_run_has_a_rule_with_a_base),
        cmocka_unit_test(register_that_an_instruction_overwrites_is_no_longer_trusted),
        cmocka_unit_test(other_code_is_refused),
    };
    return cmocka_run_group_tests(tests, describe_luajit, NULL);
}
