/* The analysis of the system's LuaJIT, against what that interpreter's source says of its registers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "inspect/layout/discover.h"
#include "symbolize/interpreter/analysis.h"
#include "symbolize/interpreter/arch/x86_64/code.h"

static struct vm_description real, changed;
static struct interpreter_map map;

static int find_first(struct dl_phdr_info *info, size_t size, void *module)
{
    (void)size;
    return find_lua_module(info, module);
}

static int describe_luajit(void **state)
{
    (void)state;
    struct lua_module module;
    return !dl_iterate_phdr(find_first, &module) ||
           !describe_vm(&module, &(struct describe_options){0}, &real);
}

static uint32_t handler_of(const char *name)
{
    uint32_t opcode = 0;
    while (strcmp(real.opcode_names[opcode], name) != 0)
        assert_true(++opcode < VM_MAX_OPCODES);
    return real.layout.handlers[opcode];
}

static const struct interpreter_rule *rule_at(uint32_t offset)
{
    return &map.rules[map.rule_at[offset]];
}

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

static void other_code_is_refused(void **state)
{
    (void)state;
    changed = real;
    memset(changed.interpreter_code, 0x90, sizeof changed.interpreter_code);
    assert_false(interpreter_analyse(&changed, &map));
    changed = real;
    changed.layout.interpreter_size = VM_MAX_INTERPRETER_SIZE + 1;
    assert_false(interpreter_analyse(&changed, &map));
    changed = real;
    changed.layout.handler_count = UINT32_MAX;
    assert_false(interpreter_analyse(&changed, &map));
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
