/* Our own decoder, against the assembler's encodings. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "inspect/arch/arm64/instruction.h"
#include "inspect/arch/registers.h"

#define X(number) REGISTER_BIT(number)

#define ASSERT_WRITES(instruction, registers)                                                                \
    do {                                                                                                     \
        const uint32_t *word;                                                                                \
        __asm__(".arch_extension lse\nadr %0, 1f\nb 2f\n1: " instruction "\n2:" : "=r"(word));               \
        assert_int_equal(registers_written_by(*word), registers);                                            \
    } while (0)

static void operations_write_their_result(void **state)
{
    (void)state;
    ASSERT_WRITES("add sp, sp, #16", X(REGISTER_SP));
    ASSERT_WRITES("cmp x1, #16", 0);
    ASSERT_WRITES("ccmp x1, x2, #4, ne", 0);
    ASSERT_WRITES("madd x1, x2, x3, x4", X(1));
    ASSERT_WRITES("blr x3", X(REGISTER_LR));
    ASSERT_WRITES("fcvtzs w5, d6", X(5));
    ASSERT_WRITES("scvtf d5, w6", 0);
    ASSERT_WRITES("umov w7, v1.b[2]", X(7));
    ASSERT_WRITES("dup v7.16b, w1", 0);
    ASSERT_WRITES("mrs x19, tpidr_el0", X(19));
    ASSERT_WRITES("msr tpidr_el0, x19", 0);
}

static void accesses_write_what_they_load_and_a_base_that_moves(void **state)
{
    (void)state;
    ASSERT_WRITES("ldp x29, x30, [sp], #32", X(REGISTER_FP) | X(REGISTER_LR) | X(REGISTER_SP));
    ASSERT_WRITES("str x1, [x2, #8]", 0);
    ASSERT_WRITES("ldr x1, .", X(1));
    ASSERT_WRITES("prfm pldl1strm, .", 0);
    ASSERT_WRITES("ld1 {v0.16b}, [x1], #16", X(1));
    ASSERT_WRITES("ld1 {v0.16b}, [x1]", 0);
}

static void atomic_accesses_write_what_they_load_and_their_status(void **state)
{
    (void)state;
    ASSERT_WRITES("ldar w0, [x1]", X(0));
    ASSERT_WRITES("stlr w0, [x1]", 0);
    ASSERT_WRITES("ldaxp x2, x3, [x1]", X(2) | X(3));
    ASSERT_WRITES("stlxp w4, x2, x3, [x1]", X(4));
    ASSERT_WRITES("casa x5, x6, [x1]", X(5));
    ASSERT_WRITES("caspa x4, x5, x6, x7, [x1]", X(4) | X(5));
    ASSERT_WRITES("ldaddal w8, w9, [x1]", X(9));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operations_write_their_result),
        cmocka_unit_test(accesses_write_what_they_load_and_a_base_that_moves),
        cmocka_unit_test(atomic_accesses_write_what_they_load_and_their_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
