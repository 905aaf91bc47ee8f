"""A message names the cause that was found, and no other."""

import os
import shutil
import signal

import pytest
from harness import AGENT, LJPROF, Profiler, compile_c, luajit_flags, ordinary_user, run
from harness.programs import SANDBOX, WORK, ask, steps


def test_an_agent_that_needs_a_newer_glibc_is_named_as_the_cause(tmp_path):
    agent = AGENT.read_bytes()
    assert b"GLIBC_2.17\0" in agent
    (tmp_path / AGENT.name).write_bytes(agent.replace(b"GLIBC_2.17\0", b"GLIBC_2.99\0"))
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


@pytest.mark.parametrize("deed, number, cause", [
    ("""stack_t stack = {mmap(0, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0, 1 << 17};
        sigaltstack(&stack, 0);
        mprotect(stack.ss_sp, stack.ss_size, PROT_NONE);""", signal.SIGSEGV, "freed a signal stack"),
    ("""struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rt_sigreturn, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});""", signal.SIGSYS, "seccomp"),
], ids=["freed_signal_stack", "own_filter"])  # fmt: skip
def test_a_death_that_the_agent_cannot_avoid_names_the_option_that_does(ljprof, deed, number, cause):
    headers = "lauxlib lualib linux/filter linux/seccomp signal sys/mman sys/prctl sys/syscall".split()
    program = compile_c("".join(f"#include <{name}.h>\n" for name in headers) + f"""
        int main(int count, char **words)
        {{
            lua_State *vm = luaL_newstate();
            luaL_openlibs(vm);
            {deed}
            return luaL_dostring(vm, words[1]);
        }}
    """, ljprof.folder / "host", *luajit_flags())
    command = ["prlimit", "--core=0", program, WORK + "work(0.5)"]
    message = ljprof.record(command, status=-number).process.stderr
    assert cause in message and "--sampler outside" in message
    assert ljprof.record(command, "--sampler", "outside").stacks().under("work") > 10


def test_a_fault_where_reads_could_not_be_made_safe_names_both_ways_out(ljprof):
    """To ignore SIGSEGV keeps the agent's fault handler out. The fault is the program's own, as a race is rare."""
    script = ljprof.script(WORK + f"""
        local ffi = require("ffi")
        ffi.cdef("void *signal(int, intptr_t);")
        ffi.C.signal({signal.SIGSEGV:d}, {signal.SIG_IGN:d})
        work(0.1)
        ffi.cast("int *", 16)[0] = 1
    """)
    command = ["prlimit", "--core=0", SANDBOX, "deny", "process_vm_readv", "luajit", script]
    message = ljprof.record(command, status=-signal.SIGSEGV).process.stderr
    assert "allow process_vm_readv" in message and "--sampler outside" in message


def test_a_sanitizer_that_refuses_the_preload_is_named_with_both_ways_out(ljprof):
    program = compile_c("""
        #include <lauxlib.h>
        #include <lualib.h>
        const char *__asan_default_options(void) { return "detect_leaks=0"; }
        int main(int count, char **words)
        {
            lua_State *vm = luaL_newstate();
            luaL_openlibs(vm);
            return luaL_dostring(vm, words[1]);
        }
    """, ljprof.folder / "host", "-fsanitize=address", *luajit_flags(), compiler="gcc")
    command = [program, WORK + "work(0.3)"]
    message = ljprof.record(command, status=1).process.stderr
    assert "ASAN_OPTIONS=verify_asan_link_order=0" in message and "--sampler outside" in message
    assert ljprof.record(command, env={"ASAN_OPTIONS": "verify_asan_link_order=0"}).stacks().under("work") > 10
    assert ljprof.record(command, "--sampler", "outside").stacks().under("work") > 10
