"""Source is found where users keep it, and shown only if it is the code that ran."""

import shutil
import zipfile

import pytest
from harness import find_host, run

LOOP = "  for i = 1, n do x = (x * 3 + i) % 1000003 end"
STEP = "  x = x + 1"
CHDIR = 'local ffi = require("ffi") ffi.cdef("int chdir(const char *);") local chdir = ffi.C.chdir\n'


def rules(*body):
    return "local M = {}\nfunction M.check(n)\n  local x = 0\n" + "\n".join(body) + "\n  return x\nend\nreturn M\n"


def hottest_text(annotation):
    return max(annotation["lines"], key=lambda line: line["samples"])["text"]


def shown(capture, *options):
    [annotation] = capture.json("annotate", *options, "rules.lua:2")
    return hottest_text(annotation)


def deploy_and_run(ljprof, more=""):
    ljprof.script(rules(LOOP, STEP), "rules.lua")
    ljprof.script(rules(STEP, LOOP), "next.lua")
    source = 'local old = dofile("rules.lua") os.rename("next.lua", "rules.lua") old.check(1e7) '
    return ljprof.record_lua(source + more)


def test_a_file_that_was_replaced_after_loading_is_not_shown(ljprof):
    capture = deploy_and_run(ljprof)
    assert shown(capture) is None and capture.stacks().under("M.check")
    ljprof.script(rules(LOOP, STEP), "previous/rules.lua")
    assert shown(capture, "--source-path", "previous") == LOOP


def test_both_versions_of_a_reloaded_function_are_shown(ljprof):
    capture = deploy_and_run(ljprof, 'dofile("rules.lua").check(1e7)')
    versions = {row["name"]: hottest_text(row) for row in capture.json("annotate", "--all", "check")}
    assert versions == {"M.check (rules.lua:2)": None, "M.check#2 (rules.lua:2)": LOOP}
    assert {row["name"] for row in capture.json("report", "--callers", "check")} == versions.keys()
    assert [row["name"] for row in capture.json("annotate", "M.check#2")] == ["M.check#2 (rules.lua:2)"]


@pytest.mark.parametrize("loading", ['dofile("lib/rules.lua")', 'chdir("lib") and dofile("rules.lua")'])
def test_a_relative_path_is_taken_from_the_directory_at_the_time_of_loading(ljprof, loading):
    ljprof.script(rules(LOOP), "app/lib/rules.lua")
    ljprof.script(CHDIR + f'local rules = {loading} chdir("/") rules.check(1e7)', "app/main.lua")
    assert shown(ljprof.record(["sh", "-c", "cd app && exec luajit main.lua"])) == LOOP


def pack(folder, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.rglob("*.lua"):
            archive.write(file, file.relative_to(folder))
    shutil.rmtree(folder)


@pytest.mark.parametrize("game", ["my-game/", "game.love"])
def test_a_love_games_source_is_found_in_its_folder_or_archive(ljprof, game):
    love, env = find_host("love")
    ljprof.script(rules(LOOP), "my-game/lib/rules.lua")
    ljprof.script("""function love.conf(t)
        for name in pairs(t.modules) do t.modules[name] = name == "event" or name == "timer" end
    end""", "my-game/conf.lua")
    ljprof.script("require('lib.rules').check(1e8) love.event.quit()", "my-game/main.lua")
    if game.endswith(".love"):
        pack(ljprof.folder / "my-game", ljprof.folder / game)
    assert shown(ljprof.record([love, game], env=env)) == LOOP


@pytest.mark.parametrize("place", ["checkout", "checkout.zip"])
@pytest.mark.parametrize("as_bytecode", [False, True], ids=["source", "bytecode"])
def test_a_reader_finds_the_source_on_its_source_path(ljprof, place, as_bytecode):
    deployed = ljprof.folder / ljprof.script(rules(LOOP, STEP), "srv/lib/rules.lua")
    if as_bytecode:
        run(["luajit", "-bg", "-t", "raw", deployed, ljprof.folder / "compiled"])
        (ljprof.folder / "compiled").replace(deployed)
    capture = ljprof.record_lua(f'dofile("{deployed}").check(1e7)')
    shutil.rmtree(ljprof.folder / "srv")
    ljprof.script(rules(STEP, LOOP), "newer/lib/rules.lua")
    ljprof.script(rules(LOOP, STEP), "checkout/lib/rules.lua")
    if place.endswith(".zip"):
        pack(ljprof.folder / "checkout", ljprof.folder / place)
    assert shown(capture) is None and shown(capture, "--source-path", "newer") is None
    assert shown(capture, "--source-path", "newer", "--source-path", place) == LOOP


def test_a_source_path_that_holds_no_files_is_refused(ljprof):
    capture = ljprof.record_lua("for _ = 1, 1e7 do end")
    for place in "missing", "app.lua":
        assert "folder or a zip archive" in capture.run("annotate", "--source-path", place, "main", status=2).stderr
