"""Hosts whose runtime has threads or a profiler of its own: Go, and jemalloc."""

import os
import re

import pytest
from harness import luajit_flags, run
from harness.programs import WORK

GO = {"PATH": f"/usr/lib/go-1.19/bin:{os.environ['PATH']}"}

GO_HOST = """
package main

/*
#include <lauxlib.h>
#include <lualib.h>
static int run(const char *code)
{
    lua_State *vm = luaL_newstate();
    luaL_openlibs(vm);
    return luaL_dostring(vm, code);
}
*/
import "C"

import (
    "os"
    "runtime/pprof"
    "syscall"
)

//go:noinline
func spin(seconds float64) (sum int) {
    for usage := (syscall.Rusage{}); float64(usage.Utime.Nano()) < seconds*1e9; syscall.Getrusage(0, &usage) {
        for i := 0; i < 1e6; i++ {
            sum += i % 7
        }
    }
    return sum
}

// Go turns the SIGSEGV into a panic, if its own handler gets it.
func survivesFault(pointer *int) (survives bool) {
    defer func() { survives = recover() != nil }()
    return *pointer == -1
}

func main() {
    file, _ := os.Create("go.pprof")
    pprof.StartCPUProfile(file)
    spin(0.4)
    status := C.run(C.CString(os.Args[1]))
    pprof.StopCPUProfile()
    if status != 0 || !survivesFault(nil) {
        os.Exit(1)
    }
}
"""


@pytest.fixture(scope="module")
def go_host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    (folder / "host.go").write_text(GO_HOST)
    flags = {"CGO_CFLAGS": " ".join(luajit_flags(link=False)), "CGO_LDFLAGS": " ".join(luajit_flags())}
    run(["go", "build", "host.go"], cwd=folder, env=GO | flags | {"HOME": folder}, timeout=300)
    return folder / "host"


@pytest.mark.parametrize("signal", ["PROF", "URG"])
def test_a_go_host_keeps_its_own_profile_and_faults_and_is_sampled(ljprof, go_host, signal):
    capture = ljprof.record([go_host, WORK + "work(0.4)"], "--signal", signal)
    assert capture.stacks().under("work") == pytest.approx(400, abs=80)
    assert capture.stacks().under("main.spin") == pytest.approx(400, abs=80)
    assert "preload" not in capture.process.stderr and "missed" not in capture.process.stderr
    own = run(["go", "tool", "pprof", "-top", "-unit=ms", "go.pprof"], cwd=ljprof.folder,
              env=GO | {"HOME": ljprof.folder}).stdout
    assert int(re.search(r"(\d+)ms .* main\.spin", own)[1]) == pytest.approx(400, abs=120)


def test_jemalloc_s_background_thread_is_no_reason_for_a_warning(ljprof):
    """That thread starts before the agent does, with every signal blocked."""
    capture = ljprof.record_lua(WORK + """
        local ffi = require("ffi")
        ffi.cdef("void *malloc(size_t); void free(void *);")
        for _ = 1, 20 do
          local block = ffi.C.malloc(4e6)
          ffi.fill(block, 4e6, 1)
          ffi.C.free(block)
          work(0.02)
        end
        os.execute("cat /proc/$PPID/task/*/comm")
    """, "-q", env={"LD_PRELOAD": "libjemalloc.so.2", "MALLOC_CONF": "background_thread:true,dirty_decay_ms:10"})
    assert "jemalloc_bg_thd" in capture.process.stdout
    assert capture.process.stderr == "" and capture.run("report").stderr == ""
    assert capture.stacks().under("work") == pytest.approx(400, abs=80)
