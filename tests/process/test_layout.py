"""The layout that is worked out from a binary, against truths that come from its source or its own modules."""

import re
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT, compile_c, find_host, luajit_flags, run, started

DESCRIBE = BUILD / "tests" / "layout" / "libdescribe_host.so"
MAKE_LAYOUT = ROOT / "scripts" / "ljprof-layout"
SOURCE_BUILDS = {"luajit-nogc64": "GC64", "luajit-nojit": "JIT", "luajit-noffi": "FFI"}
BUILDS = ["luajit-debian", "luajit2-debian", "luajit-conda", "luajit-openresty", *SOURCE_BUILDS, "tarantool"]
ALL_FEATURES, FEATURES_WITHOUT_JIT, INLINING = 255, 201, 4
SCRATCH_VM, FILE = 1, 2

EMBEDDER = """
#include <lauxlib.h>
#include <lualib.h>
int main(int count, char **words)
{
    lua_State *vm = luaL_newstate();
    luaL_openlibs(vm);
    return count == 2 && luaL_dofile(vm, words[1]);
}
"""


def parse(text):
    pairs = (line.split(" = ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {name: "-1" if value == "absent" else value for name, value in pairs}


def describe(executable, status=0, env=None, **settings):
    env = {"LD_PRELOAD": DESCRIBE} | (env or {}) | {f"DESCRIBE_{name.upper()}": v for name, v in settings.items()}
    return parse(run([executable], status, env=env).stdout)


def describe_host(name, **settings):
    executable, environment = find_host(name)
    return describe(executable, env=environment, **settings)


def source_tree(name):
    return find_host(name)[0].parents[1]


def differences(found, truth):
    return {name: (found.get(name), value) for name, value in truth.items()
            if name != "format" and found.get(name) != value}


def source_layout(name):
    return run([MAKE_LAYOUT, source_tree(name), f"-DLUAJIT_DISABLE_{SOURCE_BUILDS[name]}"]).stdout


@pytest.mark.parametrize("settings", [{}, {"without_child": 1}], ids=["scratch_vm", "binary_alone"])
@pytest.mark.parametrize("name", SOURCE_BUILDS)
def test_layout_is_the_one_that_the_compiler_gave(name, settings):
    truth = parse(source_layout(name))
    assert len(truth) > 150
    assert differences(describe_host(name, **settings), truth) == {}


@pytest.mark.parametrize("name", SOURCE_BUILDS)
def test_handlers_start_at_their_symbols(name):
    found = describe_host(name)
    lines = run(["nm", f"{find_host(name)[0]}.unstripped"]).stdout.splitlines()
    symbols = {words[2]: int(words[0], 16) for words in map(str.split, lines) if len(words) == 3}
    start = int(found["interpreter"])
    opcodes = int(found["opcode.first_header"]) + 8
    handlers = [start + int(offset) for key, offset in found.items() if key.startswith("handler.")]

    assert start == symbols["lj_vm_asm_begin"]
    # An opcode that the build has no use for has no symbol.
    by_symbol = {"lj_BC_" + found[f"bytecode.{number}"]: handlers[number] for number in range(opcodes)}
    assert {symbol: at for symbol, at in symbols.items() if symbol.startswith("lj_BC_")}.items() <= by_symbol.items()
    assert handlers[opcodes] == symbols["lj_ff_assert"]
    assert set(handlers[opcodes:]) == {at for symbol, at in symbols.items() if symbol.startswith("lj_ff_")}


@pytest.mark.parametrize("name", BUILDS)
def test_every_feature_is_verified_and_the_binary_alone_never_disagrees(name):
    checked, alone = describe_host(name), describe_host(name, without_child=1)
    assert checked["problem"] == ""
    assert int(checked["features"]) == (FEATURES_WITHOUT_JIT if name == "luajit-nojit" else ALL_FEATURES)
    assert (int(checked["evidence"]), int(alone["evidence"])) == (SCRATCH_VM, 0)
    claimed = {key: value for key, value in alone.items() if "." in key and value != "-1"}
    assert differences(checked, claimed) == {}


@pytest.mark.parametrize("name", BUILDS)
def test_a_live_vm_tells_from_outside_what_a_scratch_vm_tells(name, tmp_path):
    (tmp_path / "live.lua").write_text("""
        for name in pairs(package.preload) do
            if name == "ffi" or name:find("^table%.") or name:find("^thread%.") then require(name) end
        end
        local sum = 0
        for i = 1, 1000 do sum = sum + (i % 3 == 0 and i or 1) end
        local kept = coroutine.create(print)
        print(("%p"):format(kept))
        io.stdout:flush()
        io.read()
    """)
    executable, environment = find_host(name)
    with started([executable, tmp_path / "live.lua"], environment, stdin=subprocess.PIPE) as host:
        coroutine = host.stdout.readline().strip()
        outside = parse(run([DESCRIBE.with_name("describe_process"), host.pid, coroutine]).stdout)
    inside = describe_host(name)
    assert sum(key.startswith("builtin_code.") for key in inside) > 100
    del inside["evidence"], inside["interpreter"]
    if name == "tarantool":  # It puts a function of its own in this one's place.
        del inside["builtin_code." + next(key for key in inside if inside[key] == "os.exit").split(".")[1]]
    assert differences(outside, inside) == {}


def test_what_only_a_scratch_vm_can_tell_costs_one_named_feature():
    found = describe_host("tarantool", without_child=1)
    assert int(found["features"]) == ALL_FEATURES & ~INLINING
    assert re.match(rf"no inlined functions \(.* build {found['fingerprint']}: .*--layout", found["problem"])


@pytest.mark.parametrize("name", BUILDS)
def test_names_are_those_of_the_builds_own_vmdef(name, tmp_path):
    (tmp_path / "names.lua").write_text("""
        local vmdef = require("jit.vmdef")
        local function show(kind, names)
          for i = 0, #names / 6 - 1 do print(kind .. i .. " = " .. names:sub(6 * i + 1, 6 * i + 6):match("%S+")) end
        end
        show("bytecode.", vmdef.bcnames)
        for id = 2, #vmdef.ffnames do print("builtin." .. id .. " = " .. vmdef.ffnames[id]) end
        if jit.opt then
          show("ir.", vmdef.irnames)
          for id = 0, #vmdef.traceerr do print("trace_error." .. id .. " = " .. vmdef.traceerr[id]) end
        end
    """)
    executable, environment = find_host(name)
    text = run([executable, tmp_path / "names.lua"], env=environment).stdout
    spellings = {"io.method.": "file:", "buffer.method.": "buffer:", "ffi.meta.": "cdata.", "ffi.clib.": "clib.",
                 "ffi.callback.": "callback:", "bytecode %d": "bytecode %s"}
    for theirs, ours in spellings.items():
        text = text.replace(theirs, ours)
    truth = parse(text)
    assert len(truth) > 250
    assert differences(describe_host(name), truth) == {}


def test_library_loaded_by_dlopen_is_described():
    found = describe(shutil.which("true"), library="libluajit-5.1.so.2")
    assert (int(found["features"]), int(found["evidence"])) == (ALL_FEATURES, SCRATCH_VM)


def test_host_that_exports_no_lua_api_gets_named_stacks(ljprof, tmp_path):
    host = compile_c(EMBEDDER, tmp_path / "game", *luajit_flags(link=False), "-s", "-no-pie",
                     "-l:libluajit-5.1.a", "-lm")
    found = describe(host)
    assert (int(found["features"]), int(found["evidence"])) == (ALL_FEATURES, 0)
    assert_lua_stacks(ljprof, host)


def assert_lua_stacks(ljprof, host, *options):
    script = ljprof.script("""
        local function shout() for _ = 1, 1000 do ("lua"):rep(100):gsub("u", "U") end end
        while os.clock() < 0.5 do shout() end
    """)
    stacks = ljprof.record([host, script], *options).stacks()
    assert stacks.under("<main> (app.lua:0)", "shout (app.lua:1)", "string.gsub") > 0.5 * stacks.total()
    assert stacks.incomplete() <= 0.02 * stacks.total()


def test_puc_lua_gets_native_stacks_and_the_reason(ljprof):
    capture = ljprof.record(["lua5.4", "-e", "while os.clock() < 0.3 do end"])
    assert "Lua 5.4" in capture.process.stderr and "not LuaJIT" in capture.process.stderr
    stacks = capture.stacks()
    assert stacks.under("lua_pcallk") > 0.9 * stacks.total()


def test_program_without_lua_has_none():
    assert describe(shutil.which("true"), status=2) == {}


def test_host_does_not_notice_the_scratch_vm():
    host = DESCRIBE.parent / "watchful_host"
    assert run([host]).stdout == "buffered once\nchecked 1, signals 0, forks 0, allocations 0, children 0\nexit\n"


def test_private_fork_with_moved_fields_is_covered_by_a_scratch_vm_or_by_a_file(ljprof, tmp_path):
    """Its interpreter has no unwind entry, and it has fields of its own in most structs."""
    home = source_tree("luajit-noffi")
    for folder in "src", "dynasm":
        shutil.copytree(home / folder, tmp_path / folder)
    additions = {"lj_obj.h": ["BCLine firstline;", "MSize stacksize;", "TValue registrytv;"],
                 "lj_jit.h": ["MSize mcloop;", "uint32_t penaltyslot;", "} jit_State;"]}
    for header, places in additions.items():
        text = (tmp_path / "src" / header).read_text()
        for number, place in enumerate(places):
            assert text.count(place) == 1
            text = text.replace(place, f"uint64_t added{number}[2]; {place}")
        (tmp_path / "src" / header).write_text(text)
    flags = ["-DLUAJIT_NO_UNWIND", "-DLUAJIT_DISABLE_FFI", "-DLUAJIT_USE_GDBJIT"]
    for target in "clean", "luajit":
        run(["make", "-C", tmp_path / "src", "BUILDMODE=static", "CCOPT=-O0", f"XCFLAGS={' '.join(flags)}", target])
    fork = tmp_path / "src" / "luajit"
    (tmp_path / "fork.layout").write_text(run([MAKE_LAYOUT, tmp_path, *flags]).stdout)
    truth = parse((tmp_path / "fork.layout").read_text())

    assert describe(fork, status=1, without_child=1)["problem"].startswith("no Lua stacks (prototype.chunk_name")
    calibrated = describe(fork)
    assert (int(calibrated["features"]), differences(calibrated, truth)) == (ALL_FEATURES, {})
    from_file = describe(fork, layout=tmp_path / "fork.layout", without_child=1)
    assert (int(from_file["features"]), int(from_file["evidence"])) == (ALL_FEATURES, FILE)
    assert differences(from_file, truth) == {}
    assert_lua_stacks(ljprof, fork, "--layout", "fork.layout")


def test_file_for_another_build_is_overruled(tmp_path):
    (tmp_path / "other.layout").write_text(source_layout("luajit-nojit"))
    found = describe_host("luajit-debian", layout=tmp_path / "other.layout")
    assert "other.layout is for another build" in found["problem"]
    assert differences(found, describe_host("luajit-debian")).keys() == {"problem"}


def test_scratch_vm_corrects_a_wrong_value_in_a_file(tmp_path):
    (tmp_path / "typo.layout").write_text("format = 1\nprototype.first_line = 76\n")
    found = describe_host("luajit-debian", layout=tmp_path / "typo.layout")
    assert "prototype.first_line is 76 there, but 72 here" in found["problem"]
    assert (found["prototype.first_line"], int(found["features"])) == ("72", ALL_FEATURES)


@pytest.mark.parametrize("line, lost", [("upvalue.value = 8", "names from the heap"), ("thread.top = 8", "Lua stacks")])
def test_value_that_cannot_be_corrected_loses_its_feature(tmp_path, line, lost):
    (tmp_path / "wrong.layout").write_text(f"format = 1\n{line}\n")
    found = describe_host("luajit-debian", status=int(lost == "Lua stacks"), layout=tmp_path / "wrong.layout")
    assert found["problem"].startswith(f"no {lost} (")
    assert int(found["features"]) == (0 if lost == "Lua stacks" else 127)


def test_bad_layout_file_stops_record_before_the_program_starts(ljprof, tmp_path):
    (tmp_path / "bad.layout").write_text("format = 1\nthread.bas = 32\n")
    refused = ljprof.run("record", "--layout", "bad.layout", "--", "touch", "started", status=None)
    assert refused.returncode != 0 and not (tmp_path / "started").exists()
    assert 'bad.layout, line 2: there is no "thread.bas"' in refused.stderr


def test_script_says_what_is_wrong_with_a_folder(tmp_path):
    assert "holds no lj_obj.h" in run([MAKE_LAYOUT, tmp_path], status=1).stderr
