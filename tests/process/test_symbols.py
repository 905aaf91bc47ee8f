"""Native names when a library's file is gone, replaced, or stripped."""

import pytest
from harness import compile_c, run

LIBRARY = """
static __attribute__((noinline)) double %s(double x) { for (int i = 0; i < 100000; i++) x = x * 0.999 + 1; return x; }
double exported(double x) { return %s(x) + 1; }
"""

SPIN = """
local ffi = require("ffi")
ffi.cdef("double exported(double);")
local function spin(path, after_loading)
  local library = ffi.load(path)
  if after_loading then after_loading(path) end
  local stop = os.clock() + 0.4
  while os.clock() < stop do library.exported(1) end
end
jit.off()
"""


def library(path, inner, *flags):
    return compile_c(LIBRARY % (inner, inner), path, *flags)


def test_a_library_that_is_replaced_and_loaded_again_has_its_new_names(ljprof, tmp_path):
    library(tmp_path / "work.so", "before", "-Wl,--build-id=none")
    library(tmp_path / "new.so", "later", "-Wl,--build-id=none")
    stacks = ljprof.record_lua(SPIN + """
local function first() spin("./work.so") end
local function second() spin("./work.so") end
first()
collectgarbage()
os.rename("new.so", "work.so")
second()
""").stacks()
    assert stacks.under("second", "later") > 0.8 * stacks.under("second") > 0
    assert not stacks.under("second", "before") and not stacks.under("first", "later")


def test_a_deleted_library_keeps_its_exported_names_for_an_ordinary_user(unprivileged_ljprof, public_path):
    library(public_path / "work.so", "inner")
    capture = unprivileged_ljprof.record_lua(SPIN + 'spin("./work.so", os.remove)')
    stacks = capture.stacks()
    assert stacks.under("exported") > 0.8 * stacks.total()
    assert len({frame for frame in stacks.frames() if frame.startswith("work.so+")}) <= 2
    assert "only its exported functions have names" in capture.run("report").stderr


@pytest.mark.parametrize("kept", ["debug file", "unstripped copy"])
def test_readers_name_frames_from_a_debug_folder(ljprof, tmp_path, kept):
    whole = library(tmp_path / "whole.so", "inner", "-g", "-Wl,--build-id=0xabcdef0123456789")
    run(["strip", "-o", tmp_path / "work.so", whole])
    capture = ljprof.record_lua(SPIN + 'spin("./work.so")')
    (tmp_path / "work.so").unlink()
    folder = tmp_path / "symbols"
    copy = folder / (".build-id/ab/cdef0123456789.debug" if kept == "debug file" else "any/where.so")
    copy.parent.mkdir(parents=True)
    library(folder / "other.so", "wrong")
    assert "gave no frame a name" in capture.run("report", "--debug-dir", folder).stderr

    run(["objcopy", *(["--only-keep-debug"] if kept == "debug file" else []), whole, copy])
    before, after = capture.stacks(), capture.stacks("--debug-dir", folder)
    assert not before.at("inner") and after.total() == before.total()
    assert after.under("exported", "inner") > 0.8 * after.total()
    if kept == "unstripped copy":
        assert "x = x * 0.999 + 1" in capture.text("annotate", "inner", "--debug-dir", folder)


def test_a_debug_folder_must_exist(ljprof):
    assert "--debug-dir nowhere: No such file" in ljprof.run("report", "--debug-dir", "nowhere", status=2).stderr


def test_a_stripped_copy_in_a_debug_folder_gives_the_code(ljprof, tmp_path):
    library(tmp_path / "work.so", "inner", "-s", "-Wl,--build-id=0xabcdef0123456789")
    capture = ljprof.record_lua(SPIN + 'spin("./work.so")')
    (tmp_path / "copies").mkdir()
    (tmp_path / "work.so").rename(tmp_path / "copies" / "work.so")
    assert "--debug-dir" in capture.json("annotate", "exported")[0]["notes"][0]
    assert capture.json("annotate", "exported", "--debug-dir", "copies")[0]["instructions"]
    assert capture.run("annotate", "exported", "--debug-dir", "copies").stderr == ""
