"""The release archives, on glibc 2.17, on glibc 2.28 and on musl."""

import os
import re
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from harness import ARCH, BUILD, ROOT, Capture, check_workload, find_host, needs_conda, run, started, wait_until
from harness.programs import HARM, SANDBOX, WORK

LIBCS = ["glibc-2.17", "glibc-2.28", "musl"]
GLIBC_FILES = "libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 libgcc_s.so.1".split()
HARM_SOURCES = "host closing descriptors filter forks memory processes signals threads unseen".split()
# musl has no contexts to switch between and none of the old signal calls. Three start a shell, which here has
# another libc than the agent.
NOT_ON_MUSL = ["fibers", "old_resets", "old_masks", "spawns", "exec_chain", "exec_from_handler"]
# The agent is the same file as on 2.17, which runs these too.
SLOW = ["thread_storm", "closed_at_exit", "closed_by_handler", "malloc_storm", "large_fork"]
LEFT_OUT = {"glibc-2.17": [], "glibc-2.28": SLOW, "musl": NOT_ON_MUSL}
# glibc 2.17's clock() counts in steps of 10 ms, which is too coarse for the truth.
FINE_CLOCK = """
    local ffi = require("ffi")
    ffi.cdef("int clock_gettime(int, long[2]);")
    local now = ffi.new("long[2]")
    function os.clock() ffi.C.clock_gettime(2, now) return tonumber(now[0]) + tonumber(now[1]) / 1e9 end
"""


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    """Gives the unpacked archive for a libc."""
    folder = tmp_path_factory.mktemp("archives")

    def unpacked(libc):
        platform = f"linux-{os.uname().machine}" + "-musl" * (libc == "musl")
        if libc != "musl":
            needs_conda(libc)
        if not (folder / platform).exists():
            run([ROOT / "scripts" / "release", platform, folder / platform], timeout=1200)
            (archive,) = (folder / platform).iterdir()
            assert re.fullmatch(rf"ljprof-[0-9.]+-{platform}\.tar\.gz", archive.name)
            assert archive.stat().st_size < 10e6
            with tarfile.open(archive) as content:
                content.extractall(folder / platform)
        (prefix,) = (path for path in (folder / platform).iterdir() if path.is_dir())
        return prefix

    return unpacked


def luajit(libc):
    return find_host(f"luajit-{libc}")[0]


def test_the_archive_needs_only_glibc_2_17_and_ships_its_notices(archives):
    prefix = archives("glibc-2.17")
    assert "no dynamic section" in run(["readelf", "--dynamic", prefix / "bin/ljprof"]).stdout
    agent = run(["readelf", "--dynamic", "--version-info", "--dyn-syms", "--wide", prefix / "lib/libljprof.so"]).stdout
    assert set(re.findall(r"NEEDED.*\[(\w+)", agent)) <= {"libc", "libdl", "libpthread", "librt", "ld"}
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", agent)) <= 17
    assert not re.search(r"_Unwind_|_U\w*_step|\bbacktrace\b", agent)
    notices = prefix / "share/doc/ljprof/third-party"
    for package in "elfutils", "capstone", "libunwind", "glibc":
        assert re.search(rf"^    {package} \d", (notices / "README").read_text(), re.M)
    assert "Lesser General Public" in (notices / "libelf-dev.copyright").read_text()


@pytest.mark.parametrize("libc", LIBCS)
def test_shares_are_true(archives, libc):
    check_workload("split", "--sampler", "agent", luajit=[luajit(libc), "-e", FINE_CLOCK], seconds=1,
                   env={"LJPROF": archives(libc) / "bin/ljprof"})


@pytest.mark.parametrize("libc", LIBCS)
def test_the_archive_works_where_there_is_nothing_but_that_libc(archives, libc, tmp_path):
    program = luajit(libc)
    folder = loader_of(program).parent
    libraries = [folder / name for name in GLIBC_FILES if libc != "musl"]
    for path in [program, loader_of(program), *libraries]:
        (tmp_path / path.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / path.relative_to("/"))
    shutil.copytree(archives(libc), tmp_path / "opt/any name")
    (tmp_path / "app.lua").write_text(WORK + "work(0.3)")
    inside = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c",
              'for d in proc dev; do mkdir -p $d && mount --rbind /$d $d; done; exec chroot . "$@"', "-"]
    run([*inside, "/opt/any name/bin/ljprof", "record", "--", program, "app.lua"], cwd=tmp_path)
    assert "work (app.lua:2)" in run([*inside, "/opt/any name/bin/ljprof", "report"], cwd=tmp_path).stdout
    capture = Capture(tmp_path / "ljprof.data")
    assert capture.info()["sampler"] == "agent"
    assert capture.info()["command"].endswith("luajit app.lua")


def loader_of(program):
    return Path(re.search(r"interpreter: (.*)\]", run(["readelf", "--segments", program]).stdout)[1])


@pytest.fixture
def as_build(archives, tmp_path):
    """Lays an archive out as a build folder, with the programs of tests/harm made for its libc."""
    def lay_out(libc):
        prefix, build = archives(libc), tmp_path / "build"
        (build / "tests/harm").mkdir(parents=True)
        for path in "bin/ljprof", "lib/libljprof.so", "share/lua/5.1/ljprof.lua":
            shutil.copy(prefix / path, build)
        (build / "luajit").symlink_to(luajit(libc))
        (build / SANDBOX.relative_to(BUILD)).symlink_to(SANDBOX)
        sources = [ROOT / "tests/harm" / f"{name}.c" for name in HARM_SOURCES + ["resets"] * (libc != "musl")]
        compiler = [luajit(libc).with_name("cc"), "-O2", "-w", "-D_GNU_SOURCE", f"-I{ROOT}/tests/harm/arch/{ARCH}"]
        run([*compiler, *sources, "-o", build / HARM.relative_to(BUILD) / "harm_host"])
        return build

    return lay_out


@pytest.mark.parametrize("libc", LIBCS)
def test_hosts_are_unharmed(as_build, libc, tmp_path):
    left_out = "".join(f" and not {scenario}" for scenario in LEFT_OUT[libc])
    chosen = f"(test_a_host_is_unharmed and not sigurg or from_elsewhere){left_out}"
    run([sys.executable, "-m", "pytest", "--quiet", "--basetemp", tmp_path / "inner", "-k", chosen,
         ROOT / "tests/process/test_no_harm.py"], env={"LJPROF_BUILD": as_build(libc)}, timeout=1200)


@pytest.mark.parametrize("libc", LIBCS)
def test_every_instrument_works(archives, libc, tmp_path):
    (tmp_path / "app.lua").write_text("""
        local ljprof, ffi = require("ljprof"), require("ffi")
        ffi.cdef("int usleep(unsigned);")
        local function litter() for i = 1, 1e6 do last = { i } end end
        local function nap() ffi.C.usleep(200000) end
        ljprof.zone_push("job") litter() nap() ljprof.zone_pop()
    """)
    prefix = archives(libc)

    def stacks(*options):
        run([prefix / "bin/ljprof", "record", "--sampler", "agent", *options, "--", luajit(libc), "app.lua"],
            cwd=tmp_path, env={"LUA_PATH": prefix / "share/lua/5.1/?.lua"})
        return Capture(tmp_path / "ljprof.data").stacks("--zone", "job")

    assert stacks("--mode", "alloc", "--precise", "--jit-events").under("litter") > 10e6
    assert stacks("--mode", "wall", "-F", 100).under("nap") >= 10


def test_a_sample_in_a_libc_without_unwind_tables_has_its_lua_stack(archives, tmp_path):
    (tmp_path / "app.lua").write_text("""
        local ffi = require("ffi")
        ffi.cdef("size_t strlen(const char *);")
        local text = ("x"):rep(1e6)
        local function by_ffi() return ffi.C.strlen(text) + 1 end
        local function by_builtin() return text:find("y", 1, true) == nil end
        local function both() for _ = 1, 100 do by_ffi() by_builtin() end end
        repeat both() until os.clock() > 0.5
    """)
    for flag in "-jon", "-joff":
        run([archives("musl") / "bin/ljprof", "record", "--", luajit("musl"), flag, "app.lua"], cwd=tmp_path)
        stacks = Capture(tmp_path / "ljprof.data").stacks()
        in_libc = stacks.under("strlen") + stacks.under("memchr")
        assert in_libc > 0.5 * stacks.total()
        assert stacks.under("both", "strlen") + stacks.under("both", "memchr") == in_libc


@pytest.mark.parametrize("archive, host", [("musl", "glibc-2.28"), ("glibc-2.17", "musl")])
def test_a_program_with_the_other_libc_is_sampled_from_outside(archives, archive, host, tmp_path):
    run([archives(archive) / "bin/ljprof", "record", "--", luajit(host), "-e", WORK + "work(0.3)"], cwd=tmp_path)
    capture = Capture(tmp_path / "ljprof.data")
    assert capture.info()["sampler"] == "outside"
    assert capture.stacks().under("work")


@pytest.mark.parametrize("kernel", [[], [SANDBOX, "absent", "since-4.18"]], ids=["this_kernel", "linux_4_18"])
def test_the_command_alone_samples_dumps_and_reports(archives, kernel, tmp_path):
    ljprof = [*kernel, shutil.copy(archives("musl") / "bin/ljprof", tmp_path)]
    (tmp_path / "app.lua").write_text(WORK + "kept = ('x'):rep(1e6) print('ready') io.stdout:flush() work(60)")
    with started(["luajit", "app.lua"], cwd=tmp_path) as host:
        host.stdout.readline()
        assert "work" in run([*ljprof, "dump", "-p", host.pid]).stdout
        run([*ljprof, "record", "-p", host.pid, "-d", "0.5"], cwd=tmp_path)
        assert "work (app.lua:2)" in run([*ljprof, "report"], cwd=tmp_path).stdout
        run([*ljprof, "heap", "-p", host.pid, "-o", "heap.data"], cwd=tmp_path)
        assert "kept" in run([*ljprof, "report", "--collapsed", "heap.data"], cwd=tmp_path).stdout
    run([*ljprof, "record", "-o", "own.data", "--", "luajit", "-e", WORK + "work(0.2)"], cwd=tmp_path)
    assert Capture(tmp_path / "own.data").stacks().under("work")


@pytest.mark.parametrize("as_process_1", [False, True])
def test_the_agent_needs_no_system_call_that_is_newer_than_linux_4_18(archives, as_process_1, tmp_path):
    namespace = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"] * as_process_1
    variables = [f"LD_PRELOAD={archives('glibc-2.28')}/lib/libljprof.so", "LJPROF_OUTPUT=out.data"]
    run([SANDBOX, "absent", "since-4.18", *namespace, "env", *variables, luajit("glibc-2.28"),
         "-e", WORK + "work(0.3)"], cwd=tmp_path)
    capture = Capture(tmp_path / "out.data")
    wait_until(lambda: capture.info()["complete"], "a whole capture")
    assert capture.stacks().under("work")
