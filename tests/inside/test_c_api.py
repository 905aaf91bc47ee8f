"""The C API, and how programs find it once it is installed."""

import pytest
from harness import BUILD, ROOT, Capture, run
from harness.inside import FIXTURES, WITH_MODULE, by_zone, compile_host


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return compile_host(FIXTURES / "api_host.c", tmp_path_factory.mktemp("api") / "api_host")


def play(host, scene, folder):
    done = run([host, scene], cwd=folder, env=WITH_MODULE)
    assert done.stderr == ""
    return done.stdout


def test_threads_older_than_the_recording_are_sampled_and_any_thread_may_stop_it(host, tmp_path):
    play(host, "threads", tmp_path)
    capture = Capture(tmp_path / "threads.data")
    assert capture.info()["complete"] and capture.info()["frequency_hz"] == 2000
    assert by_zone(capture, "--focus", "work.burn").keys() == {("main",), ("worker",)}


def test_zones_of_c_and_of_lua_nest_in_the_order_of_their_pushes(host, tmp_path):
    play(host, "zones", tmp_path)
    zones = by_zone(Capture(tmp_path / "ljprof.data"), "--focus", "work.burn")
    assert zones.keys() == {("C outside", "Lua", "C inside")}


def test_a_writer_gets_the_whole_capture_and_no_file_is_made(host, tmp_path):
    play(host, "writer", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["written"]
    capture = Capture(tmp_path / "written")
    assert capture.info()["complete"] and capture.stacks().under("work.burn") > 50


def test_a_writer_that_fails_makes_stop_fail_and_the_next_start_works(host, tmp_path):
    assert play(host, "failing-writer", tmp_path).splitlines() == [
        "a writer callback cannot start or stop a recording: do it on another thread",
        "the writer refused a part of the capture; recording has stopped"]


def test_stop_does_not_wait_for_children_that_were_forked_while_a_writer_started(host, tmp_path):
    play(host, "writer-and-forks", tmp_path)
    assert Capture(tmp_path / "written").info()["complete"]


def test_a_writer_leaves_alone_the_file_that_took_its_descriptors_number(host, tmp_path):
    assert play(host, "writer-and-closed-descriptors", tmp_path) == "0 bytes were read\n"


def test_of_many_threads_that_start_at_once_exactly_one_succeeds(host, tmp_path):
    assert play(host, "race", tmp_path) == "1 started\n"


def test_add_vm_catches_the_first_allocation_of_an_older_vm(host, tmp_path):
    play(host, "add-vm", tmp_path)
    assert Capture(tmp_path / "ljprof.data").stacks().under("string.rep") >= 990_000


PROGRAM = """
#include <ljprof/ljprof.h>
int main(void) { return !(ljprof_start(0, 0) && ljprof_stop(0)); }
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run(["cmake", "--install", BUILD, "--prefix", folder / "first"])
    return (folder / "first").rename(folder / "moved")


def assert_records(command, folder, **options):
    run(command, cwd=folder, **options)
    assert Capture(folder / "ljprof.data").info()["complete"]


@pytest.mark.parametrize("compiler, name", [(["cc", "-std=c99"], "main.c"), (["c++"], "main.cpp")])
def test_pkg_config_links_a_program(prefix, tmp_path, compiler, name):
    flags = run(["pkg-config", "--cflags", "--libs", "ljprof"], env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"})
    (tmp_path / name).write_text(PROGRAM)
    run([*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", name, *flags.stdout.split()], cwd=tmp_path)
    assert_records(["./a.out"], tmp_path)


def test_the_cmake_package_links_a_program(prefix, tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(ljprof 0.1 REQUIRED)
        add_executable(user main.c)
        target_link_libraries(user PRIVATE ljprof::ljprof)
    """)
    run(["cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}"], cwd=tmp_path)
    run(["cmake", "--build", "build"], cwd=tmp_path)
    assert_records(["build/user"], tmp_path)


START_AND_STOP = ["luajit", "-e", 'local ljprof = require("ljprof") assert(ljprof.start()) assert(ljprof.stop())']


def test_the_installed_module_finds_its_agent(prefix, tmp_path):
    assert_records(START_AND_STOP, tmp_path, env={"LUA_PATH": prefix / "share/lua/5.1/?.lua"})


def test_the_rockspec_installs_the_module_and_the_program(tmp_path):
    source, tree = tmp_path / "source", tmp_path / "tree"
    source.mkdir()
    for part in "CMakeLists.txt", "LICENSE", "agent", "cli", "include", "scripts", "inspect", "symbolize":
        (source / part).symlink_to(ROOT / part)
    headers = run(["pkg-config", "--variable=includedir", "luajit"]).stdout.strip()
    run(["luarocks", "--lua-version=5.1", "--tree", tree, "make", "agent/api/ljprof-scm-1.rockspec", "CFLAGS=-O0",
         f"LUA_INCDIR={headers}"], cwd=source, timeout=900)
    assert_records(START_AND_STOP, tmp_path, env={"LUA_PATH": tree / "share/lua/5.1/?.lua"})
    assert "samples" in run([tree / "bin/ljprof", "info", "--json"], cwd=tmp_path).stdout
