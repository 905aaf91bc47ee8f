/* Each kind of evidence for a Lua function's name, against a real VM. */
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "symbolize/lua/bytecode_names.h"
#include "symbolize/lua/chunk_name.h"
#include "symbolize/lua/heap_names.h"
#include "symbolize/lua/outline.h"
#include "symbolize/lua/source_cache.h"
#include "symbolize/lua/source_read.h"
#include "symbolize/process/process_access.h"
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
    {"local x = (function() end)()", ""},
    {"local pattern = digits / function() end", ""},
    {"local x = 1\nfor _ in function() end do end", ""},
    {"local sorted = sort(list, function(a, b) end)", "<passed to sort>"},
    {"local ok = pcall(function() end)", "<passed to pcall>"},
    {"local total = retry(function() end)", "<passed to retry>"},
    {"local help = flag():action(function() end) help()", "<passed to action>"},
    {"router.get('/orders', function() end)", "router.get(\"/orders\")"},
    {"local app\napp:route('GET', '/a', 1, function() end, 'after')", "app:route(\"GET\", \"/a\")"},
    {"on('two\\nlines', function() end)", "on(\"two...\")"},
};

/* What takes more than a look at the next instructions. */
static const char *const only_in_source[][2] = {
    {"M.price = timed(function() end)", "M.price"},
    {"M.price = cached(timed(function() end), 10)", "M.price"},
    {"M.parse = memoize('by-text', function() end)", "M.parse"},
    {"local route = router.get('/a', function() end)", "router.get(\"/a\")"},
    {"local fib = memoize(function() end) print(fib(1))", "fib"},
    {"function M.load() self.rows = fetch(function() end) end", "<passed to fetch>"},
    {"M.names = map(function() end, rows)", "<passed to map>"},
    {"router.get('/a', authorized(function() end))", "router.get(\"/a\")"},
    {"server:route({ path = '/a' }, function() end)", "server:route(\"/a\")"},
    {"local Cow = class { speak = function() end }", "Cow.speak"},
    {"local Cow = Animal:make('Cow', { speak = function() end })", "Cow.speak"},
    {"class 'Cow' { speak = function() end }", "class(\"Cow\").speak"},
    {"local lazy = setmetatable({}, { __index = function() end })", "lazy.__index"},
    {"local reply = http.get { on_data = function() end }", "on_data"},
    {"autocmd('BufRead', { callback = function() end })", "autocmd(\"BufRead\").callback"},
    {"rawset(_G, 'get_user', function() end)", "get_user"},
    {"local function timed(f) return function() end end", "<returned by timed>"},
    {"return function() end", "lib.hash"},
    {"return function() return function() end end", "<returned by lib.hash>"},
    {"local increment = x -> x + 1", "increment"},
    {"const add = |a, b| -> do return a + b end", "add"},
    {"M.zero = fast ? one : || -> 0", "M.zero"},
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
        if (!*from_parent.text)
            from_parent = name_of_call_taking(parent, position);
        struct name from_source;
        struct outline outline;
        outline_init(&outline, source, strlen(source));
        if (!outline_find(&outline, parent, &from_source) || !outline_find(&outline, child, &from_source))
            fail_msg("not found in its own source: %s", source);
        if (strcmp(from_source.text, definitions[i].name) != 0 || !names_agree(&from_source, &from_parent) ||
            !names_agree(&from_parent, &from_source))
            fail_msg("%s: '%s' by its source, '%s' by its parent", source, from_source.text,
                     from_parent.text);
        outline_deinit(&outline);
        prototype_release(parent);
        prototype_release(child);
        lua_pop(vm->lua, 1);
    }
}

static void source_names_functions_through_wrappers_constructors_and_returns(void **state)
{
    struct live_vm *vm = *state;
    for (size_t i = 0; i < COUNT_OF(only_in_source); i++) {
        const char *source = only_in_source[i][0];
        struct outline outline;
        outline_init(&outline, source, strlen(source));
        struct name name = outline.functions.items[outline.functions.count - 1].name;
        /* The LuaJIT of this test has no short functions. */
        if (!strstr(source, "->")) {
            live_vm_load(vm, source, "@./lib/hash.lua");
            struct prototype *function = live_vm_prototype(vm, live_vm_top_prototype(vm));
            for (uint32_t position; function->shape.bytecode_count > 2;) {
                struct prototype *child = last_child(vm, function, &position);
                prototype_release(function);
                function = child;
            }
            assert_true(outline_find(&outline, function, &name));
            prototype_release(function);
        }
        assert_string_equal(name.text, only_in_source[i][1]);
        outline_deinit(&outline);
    }
}

static bool is_source_of(const char *source, const struct prototype *prototype)
{
    struct outline outline;
    struct name name;
    outline_init(&outline, source, strlen(source));
    bool found = outline_find(&outline, prototype, &name);
    outline_deinit(&outline);
    return found;
}

static struct prototype *compiled(struct live_vm *vm, const char *source)
{
    live_vm_load(vm, source, "@edited.lua");
    return live_vm_prototype(vm, live_vm_top_prototype(vm));
}

static void an_edit_that_keeps_the_outline_is_noticed(void **state)
{
    static const char *const edits[][2] = {
        {"local x = 0\nfor i = 1, n do x = x * 3 end\nx = x + 1",
         "local x = 0\nx = x + 1\nfor i = 1, n do x = x * 3 end"},
        {"x = y + 1", "x = y + 2"},
        {"x = y + 1", "x = y - 1"},
        {"x = y + 1", "x = y + 1 + 1"},
        {"x = 60 * 60", "x = 60 * 30"},
        {"f('a b')", "f('a c')"},
        {"f(a)", "f(a, b)"},
        {"f(a)", "f(a)()"},
        {"return true", "return false"},
        {"local a, b = ... return a - b", "local a, b = ... return b - a"},
        {"local a, b = ... if a < b then f() end", "local a, b = ... if a > b then f() end"},
        {"local a, b = ... if a < b then f() end", "local a, b = ... if a <= b then f() end"},
        {"local a, b = ...\nf(a)", "local a, b = ...\nf(b)"},
        {"local a, b = ...\na = b", "local a, b = ...\nb = a"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(edits); i++) {
        const char *ran = edits[i / 2][i % 2], *other = edits[i / 2][1 - i % 2];
        struct prototype *prototype = compiled(*state, ran);
        if (!is_source_of(ran, prototype) || is_source_of(other, prototype))
            fail_msg("%s is not told from %s", ran, other);
        prototype_release(prototype);
    }
}

/* Each is compiled in the form that every LuaJIT knows. */
static void newer_syntax_is_the_source_of_what_it_stands_for(void **state)
{
    static const char *const forms[][2] = {
        {"local f = function(x) return x + 1 end g(f)", "local f = x -> x + 1 g(f)"},
        {"sort(t, function(a, b) return a < b end)", "sort(t, |a, b| -> a < b)"},
        {"local x = 1000 x = x + 2 t.n = t.n", "const x = 1_000 x += 2 t.n = t.n"},
        {"if not a and b ~= c or d then f(17) end", "if !a && b != c || d then f(1 << 4 | 0b1) end"},
        {"f('A\\226\\130\\172b\\n')", "f('\\x41\\u{20AC}\\z  b\\10')"},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct prototype *prototype = compiled(*state, forms[i][0]);
        if (!is_source_of(forms[i][1], prototype))
            fail_msg("%s is not taken for %s", forms[i][1], forms[i][0]);
        prototype_release(prototype);
    }
}

static size_t count_found(struct live_vm *vm, struct outline *outline, vm_address address, const char *path)
{
    struct prototype *prototype = live_vm_prototype(vm, address);
    struct name name;
    if (!outline_find(outline, prototype, &name))
        fail_msg("%s:%u is not found in its own source", path, prototype->shape.first_line);
    size_t count = 1;
    for (uint32_t i = 0; i < prototype->object_count; i++) {
        if (prototype->objects[i].child.address)
            count += count_found(vm, outline, prototype->objects[i].child.address, path);
    }
    prototype_release(prototype);
    return count;
}

static void every_function_of_real_libraries_is_found_in_its_source(void **state)
{
    struct live_vm *vm = *state;
    glob_t files;
    assert_int_equal(glob("/usr/share/lua/5.1/luacheck/*.lua", 0, NULL, &files), 0);
    assert_int_equal(glob("/usr/share/luajit-*/jit/*.lua", GLOB_APPEND, NULL, &files), 0);
    size_t count = 0;
    for (char **path = files.gl_pathv; *path; path++) {
        size_t size;
        char *text = source_read(*path, SIZE_MAX, &size);
        struct outline outline;
        outline_init(&outline, text, size);
        live_vm_load(vm, text, "@library.lua");
        count += count_found(vm, &outline, live_vm_top_prototype(vm), *path);
        lua_pop(vm->lua, 1);
        outline_deinit(&outline);
        free(text);
    }
    globfree(&files);
    assert_true(count > 300);
}

/* Every start of a text is broken in another way. */
static void broken_and_deeply_nested_text_is_parsed_to_its_end(void **state)
{
    static const char text[] =
        "local a, b = f(function(x, ...) return x?.y ?? |z| -> z end, { [1] = 's\\u{41}', k = [==[]==] })"
        "::top:: for i = 1, 2 do repeat a.b['c']:d 'e' {} until 0x1p-2 end function a.b:c() end";
    struct prototype *prototype = compiled(*state, "return other");
    for (size_t size = 0; size < sizeof text; size++) {
        char *start = copy_bytes(text, size);
        assert_false(is_source_of(start, prototype));
        free(start);
    }
    static const char *const openers[] = {"x = (",     "f{", "do ",  "x = function() ",
                                          "x = y -> ", "-",  "a ? ", "a["};
    for (size_t i = 0; i < COUNT_OF(openers); i++) {
        size_t size = strlen(openers[i]), count = 100000;
        char *deep = allocate(count * size + 1, 1);
        while (count--)
            memcpy(deep + count * size, openers[i], size);
        assert_false(is_source_of(deep, prototype));
        free(deep);
    }
    prototype_release(prototype);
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
        assert_string_equal(name.text, "");
        outline_deinit(&outline);
    }
    prototype_release(prototype);
}

static void a_stripped_function_is_found_in_its_source_only_if_no_other_fits(void **state)
{
    static const char source[] =
        "local function area(s) return s.width * s.height end\n"
        "local function near(s) return s.x + s.y end\n"
        "local function far(s) return s.y + s.x end\n"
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

/* Returns how many texts were loaded to name one function of each file, in turn, `rounds` times over. */
static uint64_t name_from_files(struct live_vm *vm, int files, int rounds, size_t *cached_size)
{
    char folder[] = "/tmp/ljprof-sources-XXXXXX";
    assert_non_null(mkdtemp(folder));
    ARRAY(struct prototype *) prototypes = {0};
    for (int i = 0; i < files; i++) {
        char *script =
            format_text("local path = '%s/%d.lua' local file = io.open(path, 'w') "
                        "file:write('local function f() end return f --', ('x'):rep(1e5)) file:close() "
                        "return dofile(path)",
                        folder, i);
        live_vm_run(vm, script);
        *ARRAY_PUSH(prototypes) = live_vm_prototype(vm, live_vm_top_prototype(vm));
        lua_pop(vm->lua, 1);
        free(script);
    }
    struct source_cache *cache = allocate(1, sizeof *cache);
    struct target_access self = process_access(getpid());
    for (int i = 0; i < files * rounds; i++) {
        struct source_match match =
            source_cache_match(cache, &self, &(struct directory_list){0}, prototypes.items[i % files]);
        assert_string_equal(match.name.text, "f");
        if (i >= files * (rounds - 1)) {
            unlink(match.path);
            prototype_release(prototypes.items[i % files]);
        }
        free(match.path);
    }
    uint64_t loads = cache->loads;
    *cached_size = cache->size;
    source_cache_deinit(cache);
    free(cache);
    free(prototypes.items);
    rmdir(folder);
    return loads;
}

static void the_source_cache_grows_only_for_files_that_are_needed_again(void **state)
{
    const int files = 200;
    size_t size = 0;
    assert_int_equal(name_from_files(*state, files, 1, &size), files);
    assert_in_range(size, 1, 1 << 20);
    assert_in_range(name_from_files(*state, files, 20, &size), files, 3 * files);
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

/* Returns whether the holders from the searches before were enough. */
static bool search_again(struct live_vm *vm, struct heap_holders *known, const char *source, const char *name)
{
    live_vm_run(vm, source);
    struct prototype *prototype = live_vm_prototype(vm, live_vm_top_prototype(vm));
    struct heap_target target = {.address = prototype->shape.address, .prototype = prototype, .is_new = true};
    struct reader memory;
    reader_init_self(&memory, true);
    struct heap_search search = {.memory = &memory,
                                 .global = vm->global,
                                 .layout = vm->build.layout,
                                 .targets = {&target, 1, 1},
                                 .known = known};
    assert_true(heap_search_run(&search));
    assert_string_equal(target.name.text, name);
    prototype_release(prototype);
    return search.was_recalled;
}

static void the_heap_is_searched_again_only_for_a_function_that_is_new_or_has_moved(void **state)
{
    struct heap_holders known = {0};
    live_vm_run(*state, "lib = {a = function() end,\nb = function() end,\nc = function() end}");
    assert_false(search_again(*state, &known, "return lib.a", "lib.a"));
    assert_true(search_again(*state, &known, "return lib.b", "lib.b"));
    assert_false(search_again(*state, &known, "moved, lib.c = lib.c return moved", "moved"));
    assert_false(search_again(*state, &known, "function lib.d() end return lib.d", "lib.d"));
    heap_holders_deinit(&known);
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
    assert_heap_name(vm,
                     "local function method(f) return function() return f() end end\n"
                     "list = {take = method(print), all = method(type)} return list.take",
                     "<shared by list.all and others>");
    assert_heap_name(vm,
                     "return loadstring([[local function wrap(fun) return function() fun() end end\n"
                     "local f = function() end exported = wrap(f) return f]], '@fun.lua')()",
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
        LIVE_VM_TEST(source_names_functions_through_wrappers_constructors_and_returns),
        LIVE_VM_TEST(an_edit_that_keeps_the_outline_is_noticed),
        LIVE_VM_TEST(newer_syntax_is_the_source_of_what_it_stands_for),
        LIVE_VM_TEST(every_function_of_real_libraries_is_found_in_its_source),
        LIVE_VM_TEST(broken_and_deeply_nested_text_is_parsed_to_its_end),
        LIVE_VM_TEST(a_field_is_named_after_more_constants_than_an_operand_holds),
        LIVE_VM_TEST(a_stripped_parent_makes_no_name_up),
        LIVE_VM_TEST(a_changed_source_names_nothing),
        LIVE_VM_TEST(a_stripped_function_is_found_in_its_source_only_if_no_other_fits),
        LIVE_VM_TEST(naming_a_function_takes_one_comparison_however_many_its_file_has),
        LIVE_VM_TEST(the_source_cache_grows_only_for_files_that_are_needed_again),
        LIVE_VM_TEST(chunk_names_come_out_short_and_on_one_line),
        LIVE_VM_TEST(a_builtin_in_bytecode_has_its_library_name),
        LIVE_VM_TEST(the_heap_is_searched_again_only_for_a_function_that_is_new_or_has_moved),
        LIVE_VM_TEST(the_heap_names_functions_by_where_they_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
