/* Walks this program's own stacks, and compares them with what the C runtime's unwinder sees. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "inspect/unwind/library.h"
#include "inspect/walk/walker.h"

enum {
    MAX_DEPTH = 4096,
    FIBER_STACK_SIZE = 256 * 1024
};

static struct target target;
static struct walker walker;
static struct stack stack;
static void *expected[MAX_DEPTH];
static int expected_count;
static bool walks_in_init;

static struct registers registers_of(const ucontext_t *context)
{
    struct registers registers;
    registers_from_context(&context->uc_mcontext, &registers);
    return registers;
}

__attribute__((noinline)) static void walk_here(void)
{
    ucontext_t context;
    getcontext(&context);
    struct registers registers = registers_of(&context);
    walker_walk(&walker, &registers, STACKS_MIXED, &stack);
    expected_count = backtrace(expected, MAX_DEPTH);
}

__attribute__((noinline)) static void walk_at_depth(int depth)
{
    if (depth)
        walk_at_depth(depth - 1);
    else
        walk_here();
    __asm__ volatile("");
}

/* A caller's frame has the last byte of its call, and an interrupted one its next instruction. */
static void assert_frame_is(const struct frame *frame, const void *return_address)
{
    assert_int_equal(frame->kind, FRAME_NATIVE);
    assert_in_range(frame->address, (vm_address)return_address - 1, (vm_address)return_address);
}

static void assert_stack_is_expected(void)
{
    /* A sanitizer's backtrace adds a frame of its own, so count from the root. */
    assert_in_range(expected_count - (int)stack.count, 0, 1);
    for (uint32_t i = 1; i < stack.count; i++)
        assert_frame_is(&stack.frames[stack.count - i], expected[(uint32_t)expected_count - i]);
    assert_int_equal(stack.state, VM_STATE_HOST);
}

static void cached_rules_give_the_same_stack(void **state)
{
    (void)state;
    for (int round = 0; round < 2; round++) {
        walk_at_depth(10);
        assert_stack_is_expected();
    }
}

static int compare_and_walk(const void *one, const void *other)
{
    walk_here();
    return *(const int *)one - *(const int *)other;
}

static void stack_goes_through_the_c_library(void **state)
{
    (void)state;
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof *numbers, compare_and_walk);
    assert_stack_is_expected();
}

static void walk_in_handler(int number)
{
    (void)number;
    walk_at_depth(1);
}

static void stack_goes_through_a_signal_handler_on_its_own_stack(void **state)
{
    (void)state;
    static char memory[FIBER_STACK_SIZE];
    stack_t alternate = {.ss_sp = memory, .ss_size = sizeof memory};
    stack_t previous;
    assert_int_equal(sigaltstack(&alternate, &previous), 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = walk_in_handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    sigaltstack(&previous, NULL);
    assert_stack_is_expected();
}

__attribute__((noinline)) static void walk_with_realigned_stack(size_t size)
{
    _Alignas(128) volatile char aligned[128];
    volatile char *dynamic = __builtin_alloca(size);
    aligned[0] = dynamic[0] = 1;
    walk_here();
    dynamic[0] = aligned[0];
}

static void stack_goes_through_a_realigned_frame(void **state)
{
    (void)state;
    walk_with_realigned_stack((size_t)expected_count + 1);
    assert_stack_is_expected();
}

static void deep_stack_keeps_both_ends(void **state)
{
    (void)state;
    walk_at_depth(3000);
    assert_int_equal(stack.count, STACK_MAX_FRAMES);
    assert_in_range(expected_count - (int)(stack.count - 1 + stack.dropped), 0, 1);
    const struct frame *marker = &stack.frames[STACK_MAX_FRAMES - STACK_KEPT_ROOT_FRAMES];
    assert_int_equal(marker->kind, FRAME_MARKER);
    assert_int_equal(marker->position, MARKER_TRUNCATED);
    for (int i = 1; i < STACK_KEPT_ROOT_FRAMES; i++)
        assert_frame_is(&stack.frames[STACK_MAX_FRAMES - i], expected[expected_count - i]);
}

static void fiber_stack_ends_whole(void **state)
{
    (void)state;
    static char memory[FIBER_STACK_SIZE];
    static ucontext_t fiber, caller;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = memory, .ss_size = sizeof memory};
    fiber.uc_link = &caller;
    makecontext(&fiber, walk_here, 0);
    swapcontext(&caller, &fiber);
    assert_in_range(stack.count, 1, 2);
    for (uint32_t i = 0; i < stack.count; i++)
        assert_int_equal(stack.frames[i].kind, FRAME_NATIVE);
}

/* Each module's _init calls this, if it is defined. */
void __gmon_start__(void);
void __gmon_start__(void)
{
    if (walks_in_init)
        walk_here();
}

static void stack_goes_through_a_library_that_is_being_loaded(void **state)
{
    (void)state;
    stack.count = 0;
    walks_in_init = true;
    assert_non_null(dlopen("libzstd.so.1", RTLD_NOW));
    walks_in_init = false;
    assert_true(stack.count > 8);
    for (uint32_t i = 0; i < stack.count; i++)
        assert_int_equal(stack.frames[i].kind, FRAME_NATIVE);
}

static void assert_walk_ends_unknown(vm_address pc, vm_address sp, enum unknown_reason reason)
{
    struct registers registers = {0};
    register_set(&registers, REGISTER_PC, pc);
    register_set(&registers, REGISTER_SP, sp);
    walker_walk(&walker, &registers, STACKS_MIXED, &stack);
    assert_int_equal(stack.frames[stack.count - 1].kind, FRAME_UNKNOWN);
    assert_int_equal(stack.frames[stack.count - 1].position, reason);
}

static void wild_registers_give_a_named_unknown_frame(void **state)
{
    (void)state;
    vm_address forbidden =
        (vm_address)mmap(NULL, READER_PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_walk_ends_unknown(forbidden, forbidden, UNKNOWN_NO_UNWIND_INFO);
    assert_walk_ends_unknown((vm_address)walk_here, forbidden, UNKNOWN_UNREADABLE_STACK);
    assert_walk_ends_unknown((vm_address)walk_here, UINT64_MAX - 3, UNKNOWN_UNREADABLE_STACK);
}

static bool is_forking;

static bool enter_unless_forking(uint64_t *token)
{
    *token = 0;
    return !is_forking;
}

static void leave(uint64_t token)
{
    (void)token;
}

static void only_what_needs_libunwind_is_not_unwound_during_a_fork(void **state)
{
    target.module_generation++;
    is_forking = true;
    walk_at_depth(2);
    for (uint32_t i = 0; i < 4; i++)
        assert_int_equal(stack.frames[i].kind, FRAME_NATIVE);
    assert_walk_ends_unknown((vm_address)&target, (vm_address)&state, UNKNOWN_UNWINDER_BUSY);
    is_forking = false;
}

static void each_of_two_neighbouring_pages_is_judged_by_itself(void **state)
{
    (void)state;
    size_t page_size = (size_t)getpagesize();
    uint8_t *pages = mmap(NULL, 2 * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 7, 2 * page_size);
    for (unsigned walk = 0; walk < 16; walk++) {
        unsigned readable = walk % 2 ? walk / 2 % 4 : 3;
        for (size_t i = 0; i < 2; i++)
            mprotect(pages + i * page_size, page_size, readable >> i & 1 ? PROT_READ : PROT_NONE);
        reader_forget(&walker.reader);
        for (size_t turn = 0, i = walk / 8; turn < 2; turn++, i ^= 1)
            assert_int_equal(read_u8(&walker.reader, (vm_address)(pages + i * page_size)),
                             readable >> i & 1 ? 7 : 0);
    }
    munmap(pages, 2 * page_size);
    reader_forget(&walker.reader);
}

static void page_is_not_remembered_between_walks(void **state)
{
    (void)state;
    size_t page_size = (size_t)getpagesize();
    uint8_t *pages = mmap(NULL, 2 * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 7, 2 * page_size);
    vm_address across = (vm_address)pages + page_size - 2;
    assert_int_equal(read_u32(&walker.reader, across), 0x07070707);
    munmap(pages + page_size, page_size);
    for (int walk = 0; walk < 2 * READER_PAGE_SIZE; walk++) {
        reader_forget(&walker.reader);
        assert_int_equal(read_u32(&walker.reader, across), 0);
    }
    assert_int_equal(read_u16(&walker.reader, across), 0x0707);
}

static int set_up(void **state)
{
    (void)state;
    target_init_self(&target);
    walker_init(&walker, &target);
    reader_init_self(&walker.reader, true);
    static const struct unwind_guard guard = {enter_unless_forking, leave};
    return unwind_library_load(&guard) != NULL;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cached_rules_give_the_same_stack),
        cmocka_unit_test(stack_goes_through_the_c_library),
        cmocka_unit_test(stack_goes_through_a_signal_handler_on_its_own_stack),
        cmocka_unit_test(stack_goes_through_a_realigned_frame),
        cmocka_unit_test(deep_stack_keeps_both_ends),
        cmocka_unit_test(fiber_stack_ends_whole),
        cmocka_unit_test(stack_goes_through_a_library_that_is_being_loaded),
        cmocka_unit_test(wild_registers_give_a_named_unknown_frame),
        cmocka_unit_test(only_what_needs_libunwind_is_not_unwound_during_a_fork),
        cmocka_unit_test(each_of_two_neighbouring_pages_is_judged_by_itself),
        cmocka_unit_test(page_is_not_remembered_between_walks),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
