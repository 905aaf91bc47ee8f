#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbolize/process/arch/traced_registers.h"

/* Taken for a write of one byte, it would be stepped back again, into the middle of an instruction. */
static void call_that_the_kernel_has_set_up_again_is_not_one_that_has_returned(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    while (!child && write(ends[1], "x", 1) == 1)
        continue;
    if (!child)
        _exit(1);
    while (thread_status_state(&(struct thread_status){.pid = child, .tid = child}) != 'S')
        usleep(1000);
    assert_int_equal(ptrace(PTRACE_SEIZE, child, 0L, 0L) | ptrace(PTRACE_INTERRUPT, child, 0L, 0L), 0);
    assert_int_equal(waitpid(child, NULL, 0), child);

    struct traced_registers registers;
    assert_true(traced_registers_read(child, &registers));
    assert_int_equal(traced_call(&registers).number, SYS_write);
    registers.saved.rax = SYS_write;
    traced_registers_write(child, &registers);
    assert_true(traced_registers_read(child, &registers));
    assert_int_equal(traced_call(&registers).number, SYS_write);

    registers.saved.rip -= 2;
    traced_registers_write(child, &registers);
    assert_true(traced_registers_read(child, &registers));
    assert_true(traced_call(&registers).number < 0);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(call_that_the_kernel_has_set_up_again_is_not_one_that_has_returned)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
