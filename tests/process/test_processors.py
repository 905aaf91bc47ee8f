"""A capture from either processor reads and annotates on the other. These run on both."""

import re

import pytest
from harness import ROOT, Capture, Stacks, compile_c, run
from harness.crafted import FUNCTION, LOCATION, MODULE, STACK, Crafted

CAPTURES = ROOT / "tests" / "captures"
BUILD_ID = bytes(range(1, 9))
PROTECTED = "-mbranch-protection=standard"

ARM64_PROGRAM = r"""
int getppid(void), getpid(void), getuid(void);
static int chosen(void) { return 1; }
static void *choose_a_function(void) { return chosen; }
__attribute__((ifunc("choose_a_function"), visibility("hidden"))) int indirect(void);
int work(int n) { return n & 4 ? getppid() + getpid() : getuid() + indirect() + n; }
void _start(void) { work(1); }
__asm__(".text\n.global branches\n.type branches, %function\nbranches:\n"
        "cbz x0, work_here\ntbnz w0, #3, work_here\nb.ne work_here\nadr x0, work_here\nblr x0\n"
        ".word 0xffffffff\nb work_here\n.size branches, . - branches\n"
        ".type work_here, %function\nwork_here: ret\n.size work_here, 4\n");
"""


def arm64_binary(folder, *flags):
    compile_c("".join(f"int {name}(void) {{ return 0; }}" for name in ("getppid", "getpid", "getuid")),
              folder / "libids.so", "-nostdlib", PROTECTED, compiler="aarch64-linux-gnu-gcc")
    (folder / "program.c").write_text(ARM64_PROGRAM)
    run(["aarch64-linux-gnu-gcc", "-O1", "-nostdlib", f"-Wl,--build-id=0x{BUILD_ID.hex()}", *flags, "program.c",
         "libids.so", "-o", "program"], cwd=folder)
    return folder / "program"


def annotate(binary, name):
    """The rows of `annotate` for a capture with one sample at the start of the function."""
    address = int(re.search(rf"(\w+) T {name}\n", run(["aarch64-linux-gnu-nm", binary]).stdout)[1], 16)
    crafted = Crafted(processor="arm64")
    function = crafted.define(FUNCTION, 3, "", 0, 0, crafted.define(MODULE, str(binary), BUILD_ID), address, name)
    stack = crafted.define(STACK, 0, crafted.define(LOCATION, function, 0, address))
    crafted.samples.append((0, 1, stack, crafted.thread(), *[0] * 8))
    [annotation] = crafted.save(binary.parent / "arm64.data").json("annotate", name)
    return annotation["instructions"]


@pytest.mark.parametrize("flags", [["-shared", "-fPIC"], ["-no-pie", PROTECTED, "-Wl,-z,force-bti"],
                                   ["-shared", "-fPIC", PROTECTED, "-Wl,-z,pac-plt"],
                                   ["-no-pie", PROTECTED, "-Wl,-z,force-bti,-z,pac-plt"]],
                         ids=["plain", "BTI", "PAC", "BTI and PAC"])
def test_calls_through_an_arm64_plt_are_named(tmp_path, flags):
    rows = annotate(arm64_binary(tmp_path, *flags), "work")
    assert {row["target"] for row in rows if row["text"].startswith("bl ")} == {
        "getppid@plt", "getpid@plt", "getuid@plt", "indirect@plt"}
    assert ({"paciasp", "autiasp"} <= {row["text"] for row in rows}) == (PROTECTED in flags)


def test_data_in_arm64_code_neither_splits_the_function_nor_shifts_what_follows(tmp_path):
    binary = arm64_binary(tmp_path, "-shared", "-fPIC")
    assert " $d\n" in run(["aarch64-linux-gnu-nm", "--special-syms", binary]).stdout
    assert [(row["offset"], row["text"].split()[0], row["target"]) for row in annotate(binary, "branches")] == [
        (0, "cbz", "work_here"), (4, "tbnz", "work_here"), (8, "b.ne", "work_here"), (12, "adr", None),
        (16, "blr", None), (20, "(not", None), (24, "b", "work_here")]


def code_of_traces(capture, number, *others):
    traces = capture.json("annotate", "--trace", number, *others)
    return [[row["text"] for row in trace["instructions"]] for trace in traces]


def test_each_trace_of_a_merge_is_decoded_for_its_own_processor(tmp_path):
    captures = []
    for processor, code in ("x86-64", b"\x48\x01\xd8\xc3"), ("arm64", b"\x00\x00\x01\x8b"):
        crafted = Crafted(processor=processor)
        trace = crafted.trace(1, "f (a.lua:1)", generation=len(captures), code=code)
        captures.append(crafted.sample("f (a.lua:1)", trace=trace, state="trace").save(tmp_path / processor))
        assert captures[-1].info()["processor"] == processor
    assert sorted(code_of_traces(captures[0], 1, captures[1].path)) == [["add rax, rbx", "ret"], ["add x0, x0, x1"]]
    assert captures[0].json("info", captures[1].path)["processor"] == "mixed"


def test_a_recording_from_x86_64_annotates():
    capture = Capture(CAPTURES / "format1.data")
    assert capture.info()["processor"] == "x86-64"
    [code] = code_of_traces(capture, capture.json("report", "--traces")[0]["trace"])
    assert "(not decoded)" not in code and any("xmm" in text for text in code)


def test_a_recording_from_arm64_reads_and_annotates():
    capture = Capture(CAPTURES / "arm64.data")
    assert (capture.info()["processor"], capture.info()["complete"]) == ("arm64", True)
    assert capture.stacks() == Stacks.parse((CAPTURES / "arm64.collapsed").read_text())
    [trace] = capture.json("annotate", "--trace", 1, "--source-path", CAPTURES)
    rows = trace["instructions"]
    assert [row["offset"] for row in rows] == list(range(0, 4 * len(rows), 4))
    assert {"loop", "exit 0"} <= {row["target"] for row in rows}
    assert {row["frames"][-1]["text"].strip() for row in rows if row["text"].startswith("fdiv d")} == {
        "return (x * 0.5 + i) % 65521.5"}
