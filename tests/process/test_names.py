"""The names and lines of frames, from real processes."""

import re
from collections import Counter

import pytest
from harness import ROOT, Capture, assert_share, compile_c, find_host, luajit_flags, run
from harness.inside import luajit_host

RATE = ("-F", "2000")
INTERPRETED = ("luajit", "-joff")
# Defines spin(f, ...), which calls f for a second of CPU time: long enough for the recorder to search the heap.
SPIN = "function spin(f, ...) local stop = os.clock() + 1 repeat f(...) until os.clock() > stop end\n"
BODY = "local x = 1 for i = 1, n do x = (x * 31 + i) % 65521 end return x"

MODULE = f"""\
local M = {{}}
local function helper(n) {BODY} end
function M.parse(n) return helper(n) + 1 end
function M:send(n) {BODY} end
M.hooks = {{
  save = function(n) {BODY} end,
}}
return M
"""
USES_MODULE = SPIN + """
local json = require("lib.json")
collectgarbage()
local alias = json.parse
local function tail(n) return json:send(n) end
spin(function() alias(20000) pcall(json.parse, 20000) tail(20000) json.hooks.save(20000) end)
"""
LOADS_UNSEEN = """
local ffi = require("ffi")
ffi.cdef("int sigfillset(void *); int sigprocmask(int, const void *, void *);")
local libc, BLOCK, UNBLOCK, all = ffi.load("libc.so.6"), 0, 1, ffi.new("char[128]")
libc.sigfillset(all)
libc.sigprocmask(BLOCK, all, nil)
require("lib.json")
libc.sigprocmask(UNBLOCK, all, nil)
"""


def lua_frames(stacks, file):
    return {frame for frame in stacks.frames() if re.search(rf" \((\./)?{re.escape(file)}:\d+\)$", frame)}


def names_in(stacks, file):
    return {frame.rsplit(" (", 1)[0] for frame in lua_frames(stacks, file)} - {"<main>"}


def replace_by_bytecode(ljprof, name, option):
    path = ljprof.folder / name
    run(["luajit", option, "-t", "raw", name, "compiled"], cwd=ljprof.folder)
    (ljprof.folder / "compiled").replace(path)


@pytest.mark.parametrize("luajit", [("luajit",), INTERPRETED], ids=["compiled", "interpreted"])
def test_a_function_has_the_name_of_its_definition_whoever_calls_it(ljprof, luajit):
    ljprof.script(MODULE, "lib/json.lua")
    stacks = ljprof.record_lua(USES_MODULE, *RATE, luajit=luajit).stacks()
    assert lua_frames(stacks, "lib/json.lua") - {"<main> (./lib/json.lua:0)"} == {
        "helper (./lib/json.lua:2)",
        "M.parse (./lib/json.lua:3)",
        "M:send (./lib/json.lua:4)",
        "M.hooks.save (./lib/json.lua:6)",
    }
    assert stacks.under("<main> (app.lua:0)", "spin (app.lua:1)", "<passed to spin> (app.lua:7)", "M:send")


def test_source_with_crlf_and_a_byte_order_mark_gives_the_same_names(ljprof):
    path = ljprof.folder / ljprof.script("", "lib/json.lua")
    path.write_bytes(b"\xef\xbb\xbf" + MODULE.replace("\n", "\r\n").encode())
    stacks = ljprof.record_lua(USES_MODULE, *RATE).stacks()
    assert names_in(stacks, "lib/json.lua") == {"helper", "M.parse", "M:send", "M.hooks.save"}


def test_the_heap_names_a_module_whose_source_and_main_chunk_are_gone(unprivileged_ljprof):
    ljprof = unprivileged_ljprof
    replace_by_bytecode(ljprof, ljprof.script(MODULE, "lib/json.lua"), "-bg")
    # The main chunk knows the table as M, so it runs where no sample can meet it: with the timer's signal blocked.
    stacks = ljprof.record_lua(LOADS_UNSEEN + USES_MODULE, *RATE).stacks()
    assert names_in(stacks, "lib/json.lua") == {"helper", "lib.json.parse", "lib.json:send", "lib.json.hooks.save"}


def test_a_running_main_chunk_names_its_functions_without_source(ljprof):
    source = SPIN + MODULE.replace("return M\n", "spin(function() M.parse(20000) M:send(20000) end)")
    replace_by_bytecode(ljprof, ljprof.script(source), "-bg")
    stacks = ljprof.record(["luajit", "app.lua"], *RATE).stacks()
    assert names_in(stacks, "app.lua") == {"spin", "<passed to spin>", "helper", "M.parse", "M:send"}


def test_a_module_that_is_a_function_has_its_name_though_its_main_chunk_was_sampled(ljprof):
    module = f"spin(os.clock)\nreturn function(n) {BODY} end\n"
    replace_by_bytecode(ljprof, ljprof.script(module, "lib/hash.lua"), "-bg")
    stacks = ljprof.record_lua(SPIN + "spin(require('lib.hash'), 20000)", *RATE).stacks()
    assert stacks.under("require", "<main>", "spin")
    assert names_in(stacks, "lib/hash.lua") == {"lib.hash"}


def test_a_source_that_changed_after_loading_gives_no_wrong_name(ljprof):
    ljprof.script(f"local M = {{}}\nfunction M.right(n) {BODY} end\nreturn M\n", "edited.lua")
    stacks = ljprof.record_lua(SPIN + """
        local chunk = loadfile("edited.lua")
        local file = io.open("edited.lua", "w")
        file:write("local M = {}\\nfunction M.wrong(n) return n end\\nreturn M\\n")
        file:close()
        edited, chunk = chunk(), nil
        spin(edited.right, 20000)
    """, *RATE).stacks()
    assert names_in(stacks, "edited.lua") in ({"edited.right"}, {"M.right"})


def test_equal_stripped_functions_stay_apart(ljprof):
    twins = f"local M = {{}} function M.major(n) {BODY} end function M.minor(n) {BODY} end return M"
    replace_by_bytecode(ljprof, ljprof.script(twins, "twins.lua"), "-bs")
    capture = ljprof.record_lua(SPIN + """
        local twins = require("twins")
        spin(function() twins.major(30000) twins.minor(10000) end)
    """, *RATE)
    stacks = capture.stacks()
    major, minor = (stacks.under(f"twins.{name}") + stacks.under(name) for name in ("major", "minor"))
    assert_share(major, major + minor, 0.75, capture.info()["independent_samples"], slack=0.03)


def test_local_functions_in_neovims_stripped_modules_are_named_from_its_runtime_files(ljprof):
    nvim, env = find_host("nvim-conda")
    script = ljprof.script(SPIN + "spin(vim.fs.normalize, ('/a/../b/.'):rep(50))")
    capture = ljprof.record([nvim, "--headless", "--clean", "-c", f"luafile {script}", "-c", "quit"], *RATE, env=env)
    assert capture.stacks().under("M.normalize (vim/fs.lua:0)", "path_resolve_dot (vim/fs.lua:0)")


def test_nameless_functions_on_one_line_stay_apart(ljprof):
    twin = f"function(n) {BODY} end"
    source = f"(function(a, b) spin(function() a(9999) b(9999) end) end)({twin}, {twin})"
    stacks = ljprof.record_lua(SPIN + "do end" + source, *RATE).stacks("--lua-only")
    hot = [frame for frame in lua_frames(stacks, "app.lua") if stacks.at(frame) > stacks.total() / 4]
    assert len(hot) == 2 and all(re.fullmatch(r"<anonymous>(#\d)? \(app.lua:2\)", frame) for frame in hot)


def test_files_with_one_base_name_stay_apart(ljprof):
    for folder in "ab":
        ljprof.script(f"local function run(n) {BODY} end return run", f"{folder}/init.lua")
    stacks = ljprof.record_lua(SPIN + """
        local a, b = dofile("a/init.lua"), dofile("b/init.lua")
        spin(function() a(9999) b(9999) end)
    """, *RATE).stacks()
    assert stacks.under("run (a/init.lua:1)") and stacks.under("run (b/init.lua:1)")


def test_one_function_in_several_processes_is_one_frame(ljprof):
    ljprof.script(SPIN + f"local function work(n) {BODY} end spin(work, 9999)")
    capture = ljprof.record(["sh", "-c", "luajit app.lua & luajit -joff app.lua; wait"], *RATE)
    assert names_in(capture.stacks(), "app.lua") == {"spin", "work"}


def test_odd_chunk_names_are_short_and_break_no_format(ljprof):
    capture = ljprof.record_lua(SPIN + f"""
        local source = "local function inner(n)\\n  {BODY}\\nend\\nreturn inner"
        local functions = {{ loadstring(source)(), loadstring(string.dump(loadstring(source), true))() }}
        local names = {{ "@semi;colon 12", "=two\\nlines\\27[2J", "@\\255\\254.lua", "@" .. ("long/"):rep(9999) }}
        for _, name in ipairs(names) do
          functions[#functions + 1] = loadstring(source, name)()
        end
        spin(function() for _, f in ipairs(functions) do f(9999) end end)
    """, *RATE)
    stacks = capture.stacks("--lua-only")
    hot = {stack[-1] for stack in stacks if stacks.at(stack[-1]) > stacks.total() / 20}
    assert len(hot) == 6
    assert 'inner ([string "local function inner(n) local x = 1 for..."]:1)' in hot
    assert all(frame.isprintable() and len(frame) < 300 for frame in hot)
    assert len(capture.json("report", "--lines")) >= 6


def test_builtins_have_their_lua_names_and_no_frames_of_the_vm_below_a_callback(ljprof):
    stacks = ljprof.record_lua(SPIN + f"""
        local function escape() local n = 300 {BODY} end
        local list = {{}}
        for i = 1, 3000 do list[i] = i end
        local function render() ("some words"):gsub("%a", escape) list[3000] = table.remove(list, 1) end
        spin(render)
    """, *RATE, luajit=INTERPRETED).stacks()
    callers = {stack[-3:-1] for stack in stacks if stack[-1].startswith("escape (")}
    assert callers == {("render (app.lua:6)", "string.gsub")}
    assert stacks.at("table.remove") > stacks.total() / 20


def test_a_c_function_in_a_stripped_module_has_the_name_that_lua_knows(ljprof):
    compile_c("""
        #include <lauxlib.h>
        static int crunch(lua_State *lua) {
            for (volatile int i = 0; i < 100000; i++) {}
            return lua_gettop(lua) * 0;
        }
        int luaopen_native(lua_State *lua) {
            lua_newtable(lua);
            lua_pushcfunction(lua, crunch);
            lua_setfield(lua, -2, "digest");
            return 1;
        }
    """, ljprof.folder / "native.so", "-s", *luajit_flags(link=False))
    capture = ljprof.record_lua(SPIN + "spin(require('native').digest)", *RATE)
    for stacks in capture.stacks(), capture.stacks("--lua-only"):
        callers = Counter({stack[-2]: count for stack, count in stacks.items() if stack[-1] == "native.digest"})
        assert set(callers) == {"spin (app.lua:1)"} and stacks.at("native.digest") > stacks.total() / 2


@pytest.mark.parametrize("host", ["luajit-debian", "luajit-openresty"])
def test_gc_that_a_c_function_sets_off_is_under_its_call_to_the_vm(ljprof, host):
    compile_c("""
        #include <lua.h>
        __attribute__((noinline)) void add_row(lua_State *lua, int i) {
            lua_createtable(lua, 4, 0);
            lua_rawseti(lua, -2, i);
        }
        int luaopen_rows(lua_State *lua) {
            lua_newtable(lua);
            for (int i = 1; i < 200; i++) add_row(lua, i);
            return 1;
        }
    """, ljprof.folder / "rows.so", *luajit_flags(link=False))
    capture = ljprof.record_lua(SPIN + "spin(package.loadlib('./rows.so', 'luaopen_rows'))", *RATE,
                                luajit=luajit_host(host))
    stacks = capture.stacks("--state", "gc")
    assert all(stack.count("luaopen_rows") <= 1 for stack in stacks)
    assert stacks.under("luaopen_rows", "add_row", "lua_createtable", "[gc]") > 0.9 * stacks.total() > 100
    rows = {row["name"]: row["self"] for row in capture.json("report")}
    assert rows["[gc]"] > 0.8 * stacks.total()  # What it calls in libc has rows of its own.


def test_the_parser_counts_for_its_caller_in_a_build_with_symbols_too(ljprof):
    capture = ljprof.record_lua(SPIN + "spin(loadstring, ('x = 1 '):rep(1000))", *RATE,
                                luajit=luajit_host("luajit-openresty"))
    assert capture.stacks().under("cpparser") > 100
    assert "cpparser" not in capture.text("report")


def test_a_function_too_large_for_the_ring_keeps_its_name_and_lines(ljprof):
    padding = "  if n < 0 then print(n, n, n, n) end\n" * 12000
    ljprof.script(f"function large(n)\n{padding}  {BODY}\nend\n", "large.lua")
    capture = ljprof.record_lua(SPIN + "dofile('large.lua') spin(large, 2e6)", *RATE, luajit=INTERPRETED)
    hottest = capture.json("report", "--lines")[0]
    assert (hottest["function"], hottest["line"]) == ("large (large.lua:1)", 12002)


EVERYDAY = """
local function work() local x = 0 for i = 1, 3e6 do x = (x * 3 + i) % 1000003 end return x end
local function timed(f) return function() return (f()) end end
local function class(methods) return methods end
local router = { handlers = {} }
function router.get(path, handler) router.handlers[path] = handler end
local M = {}
M.price = timed(function() return (work()) end)
local Cow = class { speak = function() return (work()) end }
local Pig = class { speak = function() return (work()) end }
router.get("/orders", function() return (work()) end)
function M.by3() return (work()) end function M.by5() return (work()) end
M.price() Cow.speak() Pig.speak() router.handlers["/orders"]() M.by3() M.by5()
"""


def test_wrappers_classes_and_routes_give_the_names_that_their_author_would_use(ljprof):
    assert names_in(ljprof.record_lua(EVERYDAY, *RATE).stacks(), "app.lua") == {
        "work", "<returned by timed>", "M.price", "Cow.speak", "Pig.speak", 'router.get("/orders")', "M.by3", "M.by5"}


def test_a_module_that_is_a_function_has_its_name_in_a_short_run(ljprof):
    ljprof.script(f"return function(n) {BODY} end", "lib/hash.lua")
    assert names_in(ljprof.record_lua("require('lib.hash')(5e6)", *RATE).stacks(), "lib/hash.lua") == {"lib.hash"}


def test_closures_of_one_c_function_have_their_own_names(ljprof):
    capture = ljprof.record_lua(SPIN + """
        local json, list = require("cjson.safe"), { 1.5, 2.5, 3.5, { a = "b" } }
        local text = json.encode(list)
        local function write() for _ = 1, 100 do json.encode(list) end end
        local function read() for _ = 1, 100 do json.decode(text) end end
        spin(function() write() read() end)
    """, *RATE)
    calls = {(caller.split()[0], callee) for stack in capture.stacks("--lua-only")
             for caller, callee in zip(stack, stack[1:]) if callee.startswith("cjson.safe")
             and caller.startswith(("write", "read"))}
    assert calls == {("write", "cjson.safe.encode"), ("read", "cjson.safe.decode")}


def test_a_template_that_is_kept_under_its_chunks_name_has_that_name(ljprof):
    stacks = ljprof.record_lua(SPIN + f"""
        local catalog = loadstring("return function(n) {BODY} end", "=catalog")()
        spin(function() catalog(9999) end)
    """, *RATE).stacks()
    assert names_in(stacks, "catalog") == {"catalog"}


def test_a_stored_procedure_has_its_name(ljprof):
    tarantool, env = find_host("tarantool")
    stacks = ljprof.record_lua(SPIN + f"""
        box.cfg({{ wal_mode = "none", log_level = 1 }})
        box.schema.func.create("interest", {{ body = "function(n) {BODY} end" }})
        spin(function() box.func.interest:call({{ 99999 }}) end)
        os.exit()
    """, *RATE, luajit=[tarantool], env=env).stacks()
    assert stacks.under("interest") > stacks.under("spin") / 2 > 0


def test_a_module_that_only_a_local_variable_holds_is_named_from_the_heap(ljprof):
    replace_by_bytecode(ljprof, ljprof.script(MODULE, "lib/json.lua"), "-bg")
    loads = LOADS_UNSEEN.replace('require("lib.json")', 'local json = dofile("lib/json.lua")')
    stacks = ljprof.record_lua(SPIN + loads + "spin(json.parse, 20000)", *RATE).stacks()
    assert names_in(stacks, "lib/json.lua") == {"parse", "helper"}


@pytest.mark.parametrize("subject", ["neovim", "nginx", "tarantool"])
def test_few_stacks_of_a_real_program_have_an_anonymous_frame(ljprof, subject):
    find_host("nvim-conda" if subject == "neovim" else subject)
    capture = Capture(ljprof.folder / "real.data")
    run([ROOT / "tests/benchmarks/overhead/subject", "--seconds", 2, subject, ljprof.program, "record", *RATE, "-o",
         capture, "--"])
    stacks = capture.stacks()
    anonymous = sum(count for stack, count in stacks.items() if any("<anonymous>" in frame for frame in stack))
    assert anonymous < 0.05 * stacks.total()
