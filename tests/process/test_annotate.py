"""`ljprof annotate`: time beside source lines, bytecode and machine code."""

import os
import re

import pytest
from harness import Profiler, assert_share, compile_c, find_host, run

PROGRAM = """
    local M = {}
    local function weigh(t, i)
      return t[i % 64 + 1].weight * 3
    end
    function M.sum(t, n)
      local x = 0
      for i = 1, n do x = x + weigh(t, i) end
      return x
    end
    local function lopsided(n)
      local x = 1
      for i = 1, 3 * n do x = (x * 31 + i) % 65521 end
      for i = 1, n do x = (x * 31 + i) % 65521 end -- \x1b[2J
      return x
    end
    jit.off(lopsided)
    local function descend(depth, n)
      if depth == 0 then return lopsided(n) + 1 end
      return descend(depth - 1, n) + 1
    end
    local t = {}
    for i = 1, 64 do t[i] = { weight = i } end
    repeat
      M.sum(t, 50000)
      descend(3, math.random(5000, 15000))
      string.rep("x", 20000):gsub("x", "y")
    until os.clock() > 1.5
"""


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return Profiler(tmp_path_factory.mktemp("annotate")).record_lua(PROGRAM, "-F", 4000)


def lines_of(annotation):
    return {row["line"]: row for row in annotation["lines"]}


def test_each_source_line_has_its_time(capture):
    [annotation] = capture.json("annotate", "lopsided")
    lines = lines_of(annotation)
    assert list(lines) == [10, 11, 12, 13, 14, 15]
    assert lines[12]["text"] == "  for i = 1, 3 * n do x = (x * 31 + i) % 65521 end"
    assert_share(lines[12]["samples"], annotation["samples"], 0.75, slack=0.04)
    assert annotation["samples"] == capture.stacks().under("lopsided")
    reported = {row["line"]: row["samples"] for row in capture.json("report", "--lines")}
    assert [lines[12]["samples"], lines[13]["samples"]] == [reported[12], reported[13]]


def test_compiled_time_is_told_from_interpreted(capture):
    [interpreted], [compiled] = capture.json("annotate", "lopsided"), capture.json("annotate", "M.sum")
    assert "trace" not in interpreted["states"] and interpreted["states"]["interpreter"] > 0
    assert lines_of(compiled)[7]["states"]["trace"] > 0.9 * compiled["samples"]


def test_a_recursive_line_counts_once(capture):
    [annotation] = capture.json("annotate", "descend")
    assert annotation["total"] == capture.stacks().under("descend")
    assert 0.99 * annotation["total"] <= lines_of(annotation)[19]["total"] <= annotation["total"]


@pytest.mark.parametrize("name", ["M.sum", "sum", "app.lua:5", "M.sum (app.lua:5)", ".su"])
def test_a_function_is_found_by_name_or_place(capture, name):
    assert [annotation["name"] for annotation in capture.json("annotate", name)] == ["M.sum (app.lua:5)"]


def test_the_text_shows_shares_and_keeps_control_characters_out(capture):
    text = capture.text("annotate", "lopsided")
    assert re.search(r"^ +\d+\.\d% +\d+\.\d%.* 12    for i = 1, 3 \* n do", text, re.MULTILINE)
    assert "\x1b" not in text and "-- \\x1b[2J" in text


def test_the_bytecode_is_what_luajit_lists(capture):
    listing = run(["luajit", "-bl", "app.lua"], cwd=capture.path.parent).stdout
    listed = listing.partition("app.lua:10-15\n")[2].partition("\n\n")[0]
    expected = [row[7:].partition(";")[0].split() for row in listed.splitlines()]
    [annotation] = capture.json("annotate", "--bytecode", "lopsided")
    rows = sorted((row for line in annotation["lines"] for row in line["bytecode"]), key=lambda row: row["position"])
    # jit.off() has turned each FORL into an IFORL.
    assert [row["text"].replace("IFORL", "FORL").split() for row in rows[1:]] == expected
    assert sum(row["samples"] for row in rows) == annotation["samples"]


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "needs a function's name"),
    (["nothing_like_it"], 1, "no sampled function is called 'nothing_like_it'"),
    (["string.gsub"], 1, "string.gsub has no lines or code"),
    (["--trace", "999"], 1, "trace 999 has no samples"),
    (["--trace", "1", "--bytecode"], 2, "--bytecode goes with"),
])
def test_what_cannot_be_shown_is_explained(capture, ljprof, arguments, status, message):
    result = ljprof.run("annotate", *arguments, *([capture] if arguments else []), status=status)
    assert message in result.stderr and result.stdout == ""


BUSY = "local function busy()\r\n  repeat until os.clock() > 0.2\r\nend\rbusy()\n"


def test_source_is_shown_only_while_it_is_what_ran(ljprof):
    source = ljprof.folder / "app.lua"
    source.write_bytes(BUSY.encode())
    capture = ljprof.record(["luajit", "app.lua"])
    assert lines_of(capture.json("annotate", "<main>")[0])[4]["text"] == "busy()"

    for change, note in [(lambda: source.write_text("-- new\n" + BUSY), "has changed"), (source.unlink, "cannot read")]:
        change()
        [annotation] = capture.json("annotate", "busy")
        assert note in annotation["notes"][0] and note in capture.text("annotate", "busy")
        assert lines_of(annotation)[2]["samples"] > 0
        assert {row["text"] for row in annotation["lines"]} == {None}

    checkout = ljprof.folder / "checkout"
    checkout.mkdir()
    (checkout / "app.lua").write_bytes(BUSY.encode())
    assert "repeat until" in capture.run("annotate", "busy", cwd=checkout).stdout


def test_source_reads_as_in_an_editor(ljprof):
    (ljprof.folder / "app.lua").write_text("\ufeffrepeat -- é\ttab\nuntil os.clock() > 0.2")
    [annotation] = ljprof.record(["luajit", "app.lua"]).json("annotate", "<main>")
    assert [lines_of(annotation)[line]["text"] for line in (1, 2)] == ["repeat -- é tab", "until os.clock() > 0.2"]


def test_stripped_bytecode_is_named_as_the_reason_for_no_lines(ljprof):
    run(["luajit", "-b", ljprof.script("repeat until os.clock() > 0.2"), "app.out"], cwd=ljprof.folder)
    [annotation] = ljprof.record(["luajit", "app.out"]).json("annotate", "<main>")
    assert "ran as stripped bytecode" in annotation["notes"][0]


def test_source_that_changes_after_it_is_loaded_is_not_shown(ljprof):
    capture = ljprof.record_lua("""
        local function save(text) local file = io.open("module.lua", "w"); file:write(text); file:close() end
        local text = "return function()\\n  repeat until os.clock() > 0.2\\nend\\n"
        save(text)
        local busy = dofile("module.lua")
        save("-- one line more\\n" .. text)
        busy()
    """)
    [annotation] = capture.json("annotate", "module.lua:1")
    assert annotation["notes"] and {row["text"] for row in annotation["lines"]} == {None}


def test_a_trace_shows_its_inlined_functions_loop_and_exits(capture):
    number = next(row["trace"] for row in capture.json("report", "--traces") if row["line"] == 7 and not row["parent"])
    [trace] = capture.json("annotate", "--trace", number)
    instructions = trace["instructions"]
    in_loop = [row for row in instructions if row["offset"] >= trace["loop_offset"]]
    assert sum(row["samples"] for row in instructions) == trace["samples"]
    assert sum(row["samples"] for row in in_loop) > 0.9 * trace["samples"]
    assert [("M.sum", 7), ("weigh", 3)] in [[(f["function"], f["line"]) for f in row["frames"]] for row in in_loop]
    assert "loop" in [row["target"] for row in in_loop]
    text = capture.text("annotate", "--trace", number)
    assert "app.lua:3 in weigh:  return t[i % 64 + 1].weight * 3" in text
    assert "loop:\n" in text and re.search(r"-> exit \d+\n", text)


@pytest.mark.parametrize("host", ["luajit-debian", "luajit-openresty", "tarantool"])
def test_a_traces_code_agrees_with_luajits_own_account(ljprof, host):
    executable, env = find_host(host)
    capture = ljprof.record_lua("""
        local ffi, util = require("ffi"), require("jit.util")
        ffi.cdef("size_t strlen(const char *);")
        jit.flush()
        jit.opt.start("hotexit=100000") -- a side trace would patch the code
        local function measure(texts)
          local length = 0
          for i = 1, 100000 do length = length + tonumber(ffi.C.strlen(texts[i % 2 + 1])) end
          return length
        end
        local function drive()
          local stop = os.clock() + 0.3
          repeat measure({ "one", "three" }) until os.clock() > stop
        end
        jit.off(drive)
        drive()
        local code, address, loop = util.tracemc(1)
        local function hex(number) return ("0x%x"):format(number < 0 and number + 2^32 or number) end
        print((code:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end)), hex(address), loop)
        for exit = 0, util.traceinfo(1).nexit - 1 do print(hex(util.traceexitstub(exit)), "exit " .. exit) end
        os.exit(0)
    """, luajit=[executable], env=env)
    (code, address, loop), *stubs = (line.split("\t") for line in capture.process.stdout.splitlines())
    trace = capture.json("annotate", "--trace", 1)[0]
    instructions = trace["instructions"]
    assert "".join(row["bytes"] for row in instructions) == code
    assert (instructions[0]["address"], trace["loop_offset"]) == (address, int(loop))
    guards = {(row["text"].split()[-1], row["target"]) for row in instructions if "exit" in (row["target"] or "")}
    assert guards and guards <= set(map(tuple, stubs))
    calls = [row for row in instructions if row["text"].startswith("call")]
    assert sum(row["total"] - row["samples"] for row in calls) > 0
    assert all(re.search(r"strlen|libc\.so", row["target"]) for row in calls)


def test_a_helpers_time_is_in_the_total_of_its_call_and_not_in_the_self(ljprof):
    capture = ljprof.record_lua("""
        local x = 0
        repeat for i = 1, 1e6 do x = x + math.sin(i) end until os.clock() > 0.3
    """)
    [trace] = capture.json("annotate", "--trace", 1)
    calls = [row for row in trace["instructions"] if row["text"].startswith("call")]
    assert sum(row["total"] - row["samples"] for row in calls) > 0.5 * trace["total"]


LIBRARY = """\
#include <unistd.h>
static inline __attribute__((always_inline)) double decay(double x, int i)
{
    return x / (1.5 + i) / (x + 2.5);
}
double simulate(int n)
{
    volatile double x = 1;
    for (int i = 0; i < n; i++)
        x = decay(x + 1, i);
    return x + getppid();
}
"""


def record_library(ljprof, *flags, source=LIBRARY, compiler="cc"):
    compile_c(source, ljprof.folder / "engine.so", *flags, compiler=compiler)
    return ljprof.record_lua("""
        local ffi = require("ffi")
        ffi.cdef("double simulate(int);")
        local engine = ffi.load("./engine.so")
        repeat engine.simulate(100000) until os.clock() > 0.3
    """)


@pytest.mark.parametrize("compiler, separate", [("cc", False), ("cc", True), ("clang", False)])
def test_a_native_function_has_lines_and_inlined_frames(ljprof, compiler, separate):
    capture = record_library(ljprof, "-g", compiler=compiler)
    if separate:
        run(["objcopy", "--only-keep-debug", "--compress-debug-sections", "engine.so", "e.debug"], cwd=ljprof.folder)
        run(["objcopy", "--strip-debug", "--add-gnu-debuglink=e.debug", "engine.so"], cwd=ljprof.folder)
    [annotation] = capture.json("annotate", "simulate")
    instructions = annotation["instructions"]
    assert annotation["notes"] == []
    assert sum(row["samples"] for row in instructions) == annotation["samples"] == capture.stacks().at("simulate")
    division = next(row for row in instructions if row["text"].startswith("div"))
    assert [(f["function"], f["line"], f["text"].strip()) for f in division["frames"]] == [
        ("simulate", 10, "x = decay(x + 1, i);"), ("decay", 4, "return x / (1.5 + i) / (x + 2.5);")]
    assert "getppid@plt" in [row["target"] for row in instructions]


def test_a_changed_native_source_or_binary_is_not_shown(ljprof):
    capture = record_library(ljprof, "-g")
    source = ljprof.folder / "engine.c"
    later = (ljprof.folder / "engine.so").stat().st_mtime + 1
    os.utime(source, (later, later))
    text = capture.text("annotate", "simulate")
    assert "engine.c has changed" in text and "engine.c:4 in decay\n" in text and "x / (1.5" not in text

    compile_c(LIBRARY.replace("1.5", "3.5"), ljprof.folder / "engine.so")
    [annotation] = capture.json("annotate", "simulate")
    assert annotation["instructions"] == [] and "is not the file that was profiled" in annotation["notes"][0]


def test_a_native_function_without_dwarf_still_has_its_code(ljprof):
    [annotation] = record_library(ljprof).json("annotate", "simulate")
    assert "build it with -g" in annotation["notes"][0]
    assert sum(row["samples"] for row in annotation["instructions"]) == annotation["samples"] > 0


def test_an_instruction_that_capstone_lacks_does_not_garble_those_after_it(ljprof):
    vector_code = r"""
        double simulate(int n)
        {
            for (volatile int i = 0; i < n; i++)
                continue;
        #ifdef __aarch64__ /* an SVE addition, and a copy from Armv8.8 */
            __asm__ volatile("b 1f; .inst 0x04a00000; nop; .inst 0x1d010440; nop; 1:");
        #else
            __asm__ volatile("jmp 1f; kmovd %ecx, %k2; vpcmpneqb 64(%rsi,%rax), %ymm18, %k1{%k2};"
                             "vptestnmb 3(%rip), %zmm16, %k0; vzeroupper; vpshufd $1, %ymm17, %ymm18; 1:");
        #endif
            return 0;
        }
    """
    [annotation] = record_library(ljprof, source=vector_code).json("annotate", "simulate")
    listing = run(["objdump", "--disassemble=simulate", "--no-show-raw-insn", ljprof.folder / "engine.so"]).stdout
    addresses = re.findall(r"^ +([0-9a-f]+):\t", listing, re.MULTILINE)
    assert [row["address"] for row in annotation["instructions"]] == [f"0x{address}" for address in addresses]


def test_any_line_of_a_function_names_the_innermost_one(ljprof):
    capture = ljprof.record_lua("""
        local function outer()
          local function inner()
            for _ = 1, 1e5 do end
          end
          inner()
        end
        repeat outer() until os.clock() > 0.2
    """, luajit=("luajit", "-joff"))
    for line, name in (2, "inner (app.lua:2)"), (3, "inner (app.lua:2)"), (5, "outer (app.lua:1)"), (7, "<main>"):
        [match] = capture.json("report", "--callers", f"app.lua:{line}")
        assert match["name"].startswith(name)
    assert capture.text("annotate", "app.lua:3").startswith("inner (app.lua:2)")
