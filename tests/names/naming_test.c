/* Each kind of evidence for a Lua function's name, against a real VM. */
#include <stdlib.h>
#include <unistd.h>

#include "symbolize/lua/bytecode_names.h"
#include "symbolize/lua/chunk_name.h"
#include "symbolize/lua/heap_names.h"
#include "symbolize/lua/outline.h"
#include "tests/names/live_vm.h"

/* The last function in each is the one that has the name. */
static const struct {
    const char *source, *name;
} definitions[] = {
    {"local function helper() end", "helper"},
    {"local helper = function(a, ...) end", "helper"},
    {"local a, b = 1,\nfunction() end", "b"},
    {"local later\nlater = function() end", "later"},
    {"local later\nfunction later() end", "later"},
    {"function global() end", "global"},
    {"local M = {}\nfunction M.parse(text) return text.size end", "M.parse"},
    {"local M = {}\nfunction M:send(x) return self.y end", "M:send"},
    {"function a.b.c() end", "a.b.c"},
    {"a.b.c = function() end", "a.b.c"},
    {"a.x, a.y = 1, function() end", "a.y"},
    {"local M = {x = 1, parse = function() end}", "M.parse"},
    {"config = {hooks = {1, 2; save = function() end}}", "config.hooks.save"},
    {"local list = {1, x = 2, function() end}", "list[2]"},
    {"return {run = function() end}", "run"},
    {"setmetatable(x, {__index = function() end})", "__index"},
    {"local x = make{run = function() end}", "run"},
    {"getmetatable(x).__call = function() end", "__call"},
    {"local list = {make{run = function() end}}", "run"},
    {"local a, b = make{}, function() end", "b"},
    {"require 'json'.encode = function() end", "encode"},
    {"local a, b; (a or b).run = function() end", "run"},
    {"(custom or usual).run = function() end", "run"},
    {"routes[path or 'index'] = function() end", ""},
    {"routes.index = custom or function() end", "routes.index"},
    {"routes['GET /cart'] = function() end", "routes[\"GET /cart\"]"},
    {"routes['cart'] = function() end", "routes.cart"},
    {"local ops = {['+'] = function() end}", "ops[\"+\"]"},
    {"local ops = {}\nops[3] = function() end", "ops[3]"},
    {"local ops = {}\nops[codes.add] = function() end", "ops[codes.add]"},
    {"local unpack = table.unpack or function() end", "unpack"},
    {"local x = 1\nif x then x = 2 end\nlocal function\nsplit\n(a)\nend", "split"},
    {"--[==[ function no() ]] end ]==] local s = 'end\\' function' -- function\nfunction yes() return "
     "[[end]] end",
     "yes"},
    {"\xef\xbb\xbf#!/bin/luajit\r\n\r\nlocal s = 'a\\\r\nb'\r\nfunction crlf()\r\nend\r\n", "crlf"},
    {"\r\rfunction old_mac()\r\rend\n\r", "old_mac"},
    {"local function gr\xc3\xb6\xc3\x9f"
     "e() end",
     "gr\xc3\xb6\xc3\x9f"
     "e"},
    {"local sorted = sort(list, function(a, b) end)", ""},
    {"local x = 1\nreturn function() end", ""},
    {"local x = (function() end)()", ""},
    {"local pattern = digits / function() end", ""},
    {"local x = 1\nfor _ in function() end do end", ""},
};

static struct prototype *last_child(struct live_vm *vm, const struct prototype *parent, uint32_t *position)
{
    for (*position = parent->shape.bytecode_count - 1; parent->code[*position].opcode != OP_FNEW; --*position)
        assert_true(*position);
    return live_vm_prototype(vm, parent->objects[parent->code[*position].d].child.address);
}

static void source_and_parent_agree_on_every_form_of_definition(void **state)
{
    struct live_vm *vm = *state;
    for (size_t i = 0; i < COUNT_OF(definitions); i++) {
        const char *source = definitions[i].source;
        live_vm_load(vm, source, "@names.lua");
        struct prototype *parent = live_vm_prototype(vm, live_vm_top_prototype(vm));
        uint32_t position;
        struct prototype *child = last_child(vm, parent, &position);
        struct name from_parent = name_of_destination(parent, position);
        struct name from_source;
        struct outline outline;
        outline_init(&outline, source, strlen(source));
        if (!outline_find(&outline, parent, &from_source) || !outline_find(&outline, child, &from_source))
            fail_msg("not found in its own source: %s", source);
        if (strcmp(from_source.text, definitions[i].name) != 0 || !names_agree(&from_source, &from_parent))
            fail_msg("%s: '%s' by its source, '%s' by its parent", source, from_source.text,
                     from_parent.text);
        outline_deinit(&outline);
        prototype_release(parent);
        prototype_release(child);
        lua_pop(vm->lua, 1);
    }
}

static void a_field_is_named_after_more_constants_than_an_operand_holds(void **state)
{
    struct live_vm *vm = *state;
    live_vm_run(vm, "local s = 'local M = {}' for i = 1, 300 do s = s .. ' function M.f' .. i .. '() end' "
                    "end return loadstring(s)");
    struct prototype *parent = live_vm_prototype(vm, live_vm_top_prototype(vm));
    uint32_t position;
    prototype_release(last_child(vm, parent, &position));
    struct name name = name_of_destination(parent, position);
    assert_string_equal(name.text, "M.f300");
    prototype_release(parent);
}

static void a_stripped_parent_makes_no_name_up(void **state)
{
    static const char *const stripped[][2] = {
        {"local Shape = {} Shape.__index = Shape function Shape.area() end", "area"},
        {"local Shape = {} Shape.__index = Shape shape = Shape function Shape.area() end", "shape.area"},
        {"local stale = a .. b .. c .. d .. 'stale' for key in next, t do M[key] = function() end end", ""}};
    struct live_vm *vm = *state;
    for (size_t i = 0; i < COUNT_OF(stripped); i++) {
        lua_pushstring(vm->lua, stripped[i][0]);
        lua_setglobal(vm->lua, "source");
        live_vm_run(vm, "return loadstring(string.dump(loadstring(source), true))");
        struct prototype *parent = live_vm_prototype(vm, live_vm_top_prototype(vm));
        uint32_t position;
        prototype_release(last_child(vm, parent, &position));
        struct name name = name_of_destination(parent, position);
        assert_string_equal(name.text, stripped[i][1]);
        prototype_release(parent);
    }
}

static void a_changed_source_names_nothing(void **state)
{
    static const char *const changed[] = {"\nfunction other(a)\nreturn a.size\nend",
                                          "function other(a)\n\nreturn a.size\nend",
                                          "function other(a, b)\nreturn a.size\nend",
                                          "function other(b)\nreturn b.size\nend",
                                          "function other(a)\nreturn a.sizes\nend",
                                          "function other(a",
                                          "end end ) } function"};
    struct live_vm *vm = *state;
    live_vm_run(vm, "return function(a)\nreturn a.size\nend");
    struct prototype *prototype = live_vm_prototype(vm, live_vm_top_prototype(vm));
    for (size_t i = 0; i < COUNT_OF(changed); i++) {
        struct outline outline;
        struct name name;
        outline_init(&outline, changed[i], strlen(changed[i]));
        assert_false(outline_find(&outline, prototype, &name));
        outline_deinit(&outline);
    }
    prototype_release(prototype);
}

static void a_stripped_function_is_found_in_its_source_only_if_no_other_fits(void **state)
{
    static const char source[] =
        "local function area(s) return s.width * s.height end\n"
        "local function near(s) return s.x + s.y end\n"
        "local function far(s) return s.x * s.y end\n"
        "local function once(a, b) for _ in ipairs(a) do b() end end\n"
        "local function twice(a, b) for _ in ipairs(a) do for _ in b do end end end\n"
        "local function wraps(s) return s:gsub('.', function() end) end\n"
        "local function bare(a, b, c) return type(c) end\n"
        "return {area, near, once, twice, wraps, bare}";
    static const char *const names[] = {"area", "", "once", "twice", "wraps", ""};
    struct live_vm *vm = *state;
    lua_pushstring(vm->lua, source);
    lua_setglobal(vm->lua, "source");
    live_vm_run(vm, "return loadstring(string.dump(loadstring(source), true))()");
    struct outline outline;
    outline_init(&outline, source, strlen(source));
    for (int i = 1; i <= (int)COUNT_OF(names); i++) {
        lua_rawgeti(vm->lua, -i, i);
        struct prototype *prototype = live_vm_prototype(vm, live_vm_top_prototype(vm));
        struct name name;
        assert_int_equal(outline_find(&outline, prototype, &name), *names[i - 1] != '\0');
        assert_string_equal(name.text, names[i - 1]);
        prototype_release(prototype);
    }
    outline_deinit(&outline);
}

/* Each function has a field of its own. Returns the comparisons that it took to name them all. */
static uint64_t name_many_functions(struct live_vm *vm, int count, const char *separator, bool strips)
{
    char *script = format_text("local parts = {'local M = {}'} for i = 1, %d do parts[#parts + 1] = "
                               "('function M.f%%d(s) return s.shared + s.own%%d end'):format(i, i) end "
                               "source = table.concat(parts, '%s') .. ' return M' "
                               "return loadstring(string.dump(loadstring(source, '=many'), %s))()",
                               count, separator, strips ? "true" : "false");
    live_vm_run(vm, script);
    free(script);
    lua_getglobal(vm->lua, "source");
    const char *source = lua_tostring(vm->lua, -1);
    lua_pop(vm->lua, 1);
    struct outline outline;
    outline_init(&outline, source, strlen(source));
    for (int i = 1; i <= count; i++) {
        char *expected = format_text("M.f%d", i);
        lua_getfield(vm->lua, -1, expected + strlen("M."));
        struct prototype *prototype = live_vm_prototype(vm, live_vm_top_prototype(vm));
        struct name name;
        assert_true(outline_find(&outline, prototype, &name));
        assert_string_equal(name.text, expected);
        prototype_release(prototype);
        lua_pop(vm->lua, 1);
        free(expected);
    }
    uint64_t comparisons = outline.comparisons;
    outline_deinit(&outline);
    return comparisons;
}

static void naming_a_function_takes_one_comparison_however_many_its_file_has(void **state)
{
    const int count = 2000;
    assert_int_equal(name_many_functions(*state, count, "\\n", false), count);
    assert_int_equal(name_many_functions(*state, count, " ", false), count);
    assert_int_equal(name_many_functions(*state, count, "\\n", true), count);
}

static void chunk_names_come_out_short_and_on_one_line(void **state)
{
    static const char *const labels[][2] = {{"@lib/json.lua", "lib/json.lua"},
                                            {"=stdin", "stdin"},
                                            {"=two\nlines", "two lines"},
                                            {"vim/shared", "vim/shared"},
                                            {"return 1", "[string \"return 1\"]"},
                                            {"\n  local x = 1\n  for i = 1, 100 do\n    x = x + i\n  end\n",
                                             "[string \"local x = 1 for i = 1, 100 do x = x + i...\"]"},
                                            {"\x1bLJ\x02", "[bytecode]"},
                                            {"", "[string \"\"]"},
                                            {"@", "?"}};
    struct live_vm *vm = *state;
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        live_vm_load(vm, "return", labels[i][0]);
        struct prototype *prototype = live_vm_prototype(vm, live_vm_top_prototype(vm));
        char *label = chunk_label(prototype->chunk_name);
        assert_string_equal(label, labels[i][1]);
        free(label);
        prototype_release(prototype);
    }
}

static void a_builtin_in_bytecode_has_its_library_name(void **state)
{
    struct live_vm *vm = *state;
    live_vm_run(vm, "return table.remove");
    struct prototype *prototype = live_vm_prototype(vm, live_vm_top_prototype(vm));
    struct name name = bytecode_builtin_name(prototype);
    assert_string_equal(name.text, "table.remove");
    prototype_release(prototype);
}

static int c_function(lua_State *lua)
{
    return lua_gettop(lua);
}

/* Checks what the heap calls the function that `source` returns. */
static void assert_heap_name(struct live_vm *vm, const char *source, const char *name)
{
    live_vm_run(vm, source);
    struct prototype *prototype =
        lua_iscfunction(vm->lua, -1) ? NULL : live_vm_prototype(vm, live_vm_top_prototype(vm));
    struct heap_target target = {.address = prototype ? prototype->shape.address : (uintptr_t)c_function,
                                 .prototype = prototype};
    struct reader memory;
    reader_init_self(&memory, true);
    struct heap_search search = {
        .memory = &memory, .global = vm->global, .layout = vm->build.layout, .targets = {&target, 1, 1}};
    assert_true(heap_search_run(&search));
    assert_string_equal(target.name.text, name);
    prototype_release(prototype);
}

static void the_heap_names_functions_by_where_they_are_kept(void **state)
{
    struct live_vm *vm = *state;
    assert_heap_name(vm, "function global() end return global", "global");
    assert_heap_name(vm, "local M = {parse = function() end} package.loaded['lib.json'] = M return M.parse",
                     "lib.json.parse");
    assert_heap_name(vm, "local f = function() end package.loaded.alone = f return f", "alone");
    assert_heap_name(vm, "local function helper() end function user() helper() end return helper", "helper");
    assert_heap_name(
        vm, "local Shape = {} function Shape.area() end function new() return Shape end return Shape.area",
        "Shape.area");
    assert_heap_name(vm,
                     "function wrap(callback) return function() callback() end end\n"
                     "local f = function() end wrapped = wrap(f) return f",
                     "");
    lua_pushcfunction(vm->lua, c_function);
    lua_setglobal(vm->lua, "passed");
    assert_heap_name(
        vm,
        "local f = passed passed = nil debug.getregistry()['db.cursor'] = {__index = {fetch = f}} return f",
        "db.cursor.fetch");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIVE_VM_TEST(source_and_parent_agree_on_every_form_of_definition),
        LIVE_VM_TEST(a_field_is_named_after_more_constants_than_an_operand_holds),
        LIVE_VM_TEST(a_stripped_parent_makes_no_name_up),
        LIVE_VM_TEST(a_changed_source_names_nothing),
        LIVE_VM_TEST(a_stripped_function_is_found_in_its_source_only_if_no_other_fits),
        LIVE_VM_TEST(naming_a_function_takes_one_comparison_however_many_its_file_has),
        LIVE_VM_TEST(chunk_names_come_out_short_and_on_one_line),
        LIVE_VM_TEST(a_builtin_in_bytecode_has_its_library_name),
        LIVE_VM_TEST(the_heap_names_functions_by_where_they_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
