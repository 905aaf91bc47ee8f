/* Saves the registers and pages of one moment in a Lua program, and walks them after the VM is gone.
 * No part of the agent is linked. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <lauxlib.h>
#include <lualib.h>

#include "inspect/layout/discover.h"
#include "inspect/luajit/object.h"
#include "inspect/unwind/library.h"
#include "inspect/walk/activation.h"
#include "inspect/walk/walker.h"
#include "symbolize/interpreter/analysis.h"

enum {
    MAX_PAGES = 256
};

static const char program[] = "local function inner() save() end\n"
                              "local function body() inner() end\n"
                              "local function outer() coroutine.wrap(body)() end\n"
                              "outer()";

static struct {
    struct registers registers;
    size_t page_count;
    struct {
        vm_address address;
        uint8_t bytes[READER_PAGE_SIZE];
    } pages[MAX_PAGES];
} saved;

static struct vm_description description;
static struct interpreter_map map;
static struct target target;
static struct walker walker;
static struct stack stack;
static vm_address lost_page;

static const uint8_t *saved_page(struct reader *reader, vm_address page)
{
    (void)reader;
    for (size_t i = 0; i < saved.page_count && page != lost_page; i++)
        if (saved.pages[i].address == page)
            return saved.pages[i].bytes;
    return NULL;
}

static const uint8_t *save_page(struct reader *reader, vm_address page)
{
    struct reader live;
    reader_init_self(&live, false);
    if (!saved_page(reader, page) && saved.page_count < MAX_PAGES &&
        reader_copy(&live, page, saved.pages[saved.page_count].bytes, READER_PAGE_SIZE))
        saved.pages[saved.page_count++].address = page;
    return saved_page(reader, page);
}

/* Lists the frames that are not native, from the innermost: a Lua function by its first line. */
static const char *walk(const uint8_t *(*map_page)(struct reader *, vm_address))
{
    static char text[STACK_MAX_FRAMES + 1];
    size_t length = 0;
    memset(&walker, 0, sizeof walker);
    walker_init(&walker, &target);
    walker.reader.map_page = map_page;
    walker_walk(&walker, &saved.registers, STACKS_MIXED, &stack);
    for (const struct frame *frame = stack.frames; frame < stack.frames + stack.count; frame++) {
        if (frame->kind == FRAME_LUA) {
            vm_address prototype = function_prototype(&walker.reader, &description.layout, frame->address);
            text[length++] =
                (char)('0' + prototype_read_shape(&walker.reader, &description.layout, prototype).first_line);
        } else if (frame->kind != FRAME_NATIVE) {
            text[length++] = (char)(frame->kind == FRAME_C_FUNCTION ? 'C'
                                    : frame->kind == FRAME_BUILTIN  ? 'B'
                                                                    : '?');
        }
    }
    text[length] = '\0';
    return text;
}

static int save(lua_State *state)
{
    (void)state;
    ucontext_t context;
    getcontext(&context);
    registers_from_context(&context.uc_mcontext, &saved.registers);
    walk(save_page);
    return 0;
}

static void saved_stack_gives_lua_frames_across_a_coroutine(void **state)
{
    (void)state;
    lost_page = 0;
    assert_string_equal(walk(saved_page), "C12B30");
    assert_int_equal(stack.state, VM_STATE_C);
    assert_int_equal(stack.thread_count, 2);
    assert_int_equal(stack.frames[0].kind, FRAME_NATIVE);
    assert_int_equal(stack.frames[1].address, (vm_address)save);
    assert_int_equal(stack.frames[stack.count - 1].kind, FRAME_NATIVE);
}

static void lost_coroutine_gives_an_unknown_frame(void **state)
{
    (void)state;
    lost_page = 0;
    walk(saved_page);
    lost_page = stack.thread & -(vm_address)READER_PAGE_SIZE;
    const char *frames = walk(saved_page);
    assert_non_null(strchr(frames, '?'));
    assert_null(strchr(frames, '1'));
}

static unsigned refused_stack_pages;

static const uint8_t *count_refusals(struct reader *reader, vm_address page)
{
    const uint8_t *bytes = saved_page(reader, page);
    refused_stack_pages += !bytes && page - saved.registers.value[REGISTER_SP] < C_FRAME_SEARCH_DISTANCE;
    return bytes;
}

/* With its coroutine lost, a C frame looks like one that an error has dropped, so the walker looks further
 * up. In the agent, each read that is refused costs a caught fault. */
static void searches_for_a_c_frame_stop_at_the_end_of_the_stack(void **state)
{
    (void)state;
    lost_page = 0;
    walk(saved_page);
    lost_page = stack.thread & -(vm_address)READER_PAGE_SIZE;
    walk(count_refusals);
    assert_in_range(refused_stack_pages, 1, 20);
}

static int find_luajit(struct dl_phdr_info *info, size_t size, void *module)
{
    (void)size;
    return find_lua_module(info, module);
}

static int set_up(void **state)
{
    (void)state;
    static struct lua_module module;
    if (!dl_iterate_phdr(find_luajit, &module) || unwind_library_load(NULL) ||
        !describe_vm(&module, &(struct describe_options){0}, &description) ||
        !interpreter_analyse(&description, &map))
        return 1;
    target_init_self(&target);
    target.builds[0].layout = &description.layout;
    target.builds[0].map = &map;
    target.builds[0].interpreter_start = module.interpreter_start;

    lua_State *vm = luaL_newstate();
    luaL_openlibs(vm);
    lua_register(vm, "save", save);
    int status = luaL_dostring(vm, program);
    lua_close(vm);
    return status;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saved_stack_gives_lua_frames_across_a_coroutine),
        cmocka_unit_test(lost_coroutine_gives_an_unknown_frame),
        cmocka_unit_test(searches_for_a_c_frame_stop_at_the_end_of_the_stack),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
