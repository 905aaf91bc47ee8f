"""A message names the cause that was found, and no other."""

import os
import shutil

from harness import AGENT, LJPROF, Profiler, compile_c, ordinary_user, run
from harness.programs import WORK, ask, steps


def test_an_agent_that_needs_a_newer_glibc_is_named_as_the_cause(tmp_path):
    agent = AGENT.read_bytes()
    assert b"GLIBC_2.14\0" in agent
    (tmp_path / AGENT.name).write_bytes(agent.replace(b"GLIBC_2.14\0", b"GLIBC_2.99\0"))
    ljprof = Profiler(tmp_path, shutil.copy(LJPROF, tmp_path))
    messages = ljprof.run("record", "--", "luajit", "-e", "", status=None).stderr
    assert "needs a newer glibc (2.99)" in messages and "--sampler outside" in messages and "static" not in messages


def test_a_missing_link_for_the_childrens_namespace_is_no_new_namespace(ljprof):
    """gVisor has no such link."""
    mock = compile_c("""
        #include <fcntl.h>
        #include <string.h>
        #include <sys/stat.h>
        static const char *hide(const char *path) { return strstr(path, "pid_for_children") ? "" : path; }
        int stat(const char *path, struct stat *out) { return fstatat(AT_FDCWD, hide(path), out, 0); }
        int lstat(const char *at, struct stat *out) { return fstatat(AT_FDCWD, hide(at), out, AT_SYMLINK_NOFOLLOW); }
    """, ljprof.folder / "mock.so")
    capture = ljprof.preload(["luajit", "-e", WORK + "work(0.1)"], env={"LD_PRELOAD": f"{mock}:{AGENT}"})
    assert capture.process.stderr == "" and capture.stacks().under("work") > 50


def test_root_without_capabilities_is_told_to_attach_as_the_owner(unprivileged_ljprof):
    """So is root in Docker. An ordinary user who runs the tests can only check that the owner may attach."""
    ljprof = unprivileged_ljprof
    with steps(ljprof, ljprof.program, "record", "--paused", "--", **ordinary_user()) as process:
        ask(process, "")
        attach = ["record", "-p", process.pid, "-d", 0.1]
        ljprof.run(*attach, "--sampler", "agent")
        if os.geteuid() == 0:
            weak_root = ["setpriv", "--bounding-set=-sys_ptrace,-ipc_owner,-sys_admin", ljprof.program]
            for sampler in ("agent", "auto"):
                message = run([*weak_root, *attach, "--sampler", sampler], status=125, cwd=ljprof.folder).stderr
                assert "CAP_SYS_PTRACE" in message and "as that user" in message
