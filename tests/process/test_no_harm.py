"""Each program must print the same and end the same as it does alone, and still be profiled."""

import signal
import subprocess
import time

import pytest
from harness import AGENT, BUILD, LJPROF, Capture, compile_c, luajit_flags, run, started, wait_until
from harness.programs import HOST, PLUGIN, RESETTER, SANDBOX, STEPS, WORK, ask

OWN_NAMESPACES = ["unshare", "--user", "--map-root-user"]
RATE = 10000


def by_record(ljprof, command, prefix=()):
    path = ljprof.folder / "record.data"
    return Capture(path, run([*prefix, LJPROF, "record", "-q", "-F", RATE, "-o", path, "--", *command],
                             status=None, cwd=ljprof.folder))


def by_preload(ljprof, command, prefix=(), timer="auto"):
    path = ljprof.folder / "preload.data"
    variables = [f"LD_PRELOAD={AGENT}", f"LJPROF_OUTPUT={path}", f"LJPROF_FREQUENCY={RATE}", f"LJPROF_TIMER={timer}"]
    return Capture(path, run([*prefix, "env", *variables, *command], status=None, cwd=ljprof.folder))


def by_preload_with_posix_timer(ljprof, command, prefix=()):
    return by_preload(ljprof, command, prefix, "posix")


def by_module(ljprof, command, prefix=()):
    """Nothing is preloaded: the agent comes by dlopen, into a program that is already running."""
    path = ljprof.folder / "module.data"
    start = f"assert(dofile([[{BUILD}/ljprof.lua]]).start{{output = [[{path}]], frequency = {RATE}}})"
    return Capture(path, run([*prefix, *command], status=None, cwd=ljprof.folder,
                             env={"HARM_START": start, "LUA_INIT": start}))


WAYS = [by_record, by_preload_with_posix_timer, by_module]


def outcome(process):
    return process.returncode, process.stdout, process.stderr


def assert_harmless(ljprof, command, ways=WAYS, prefix=(), status=0, frame="work"):
    control = run([*prefix, *command], status=status, cwd=ljprof.folder)
    captures = []
    for way in ways:
        capture = way(ljprof, command, prefix)
        assert outcome(capture.process) == outcome(control), way.__name__
        wait_until(lambda capture=capture: capture.path.exists() and capture.info()["complete"], "a whole capture")
        # Each program spends at least a tenth of a second there.
        assert capture.stacks().under(frame) > 0.05 * RATE, way.__name__
        captures.append(capture)
    return captures


@pytest.mark.parametrize("scenario", [
    "blocked_signal", "reset_handlers", "own_handler", "pending_signal", "small_signal_stack", "waits",
    "small_thread_stacks", "fibers", "thread_exits", "busy_fork", "large_fork", "spawns", "exec_chain",
    "exec_from_handler", "no_children", "subreaper", "closed_descriptors", "no_descriptors", "own_filter",
    "malloc_storm", "fork_handler", "fork_among_new_threads", "closed_at_exit", "closed_by_handler", "thread_storm",
    "old_resets", "old_masks", "unseen_unblock", "timer_thread",
])  # fmt: skip
def test_a_host_is_unharmed(ljprof, scenario):
    assert_harmless(ljprof, [HOST, scenario])


@pytest.mark.parametrize("finalizer", ["", "collectgarbage() collectgarbage()"], ids=["plain", "collecting"])
def test_a_coroutine_may_close_its_vm_under_its_own_frames(ljprof, finalizer):
    """The large function has pages of its own, which go in the middle of the freeing."""
    script = ljprof.script(WORK + f"""
        work(0.1)
        kept = newproxy(true)
        getmetatable(kept).__gc = function() {finalizer} end
        collectgarbage("stop")
        function litter() for i = 1, 3e5 do last = {{ i }} end end
        coroutine.wrap(function()
          litter()
          assert(load(("x = 1\\n"):rep(60000) .. "litter() os.exit(0, true) return x", "=large"))()
        end)()
    """)
    assert_harmless(ljprof, ["luajit", script])


@pytest.mark.parametrize("scenario", ["preempting_signals", "blocked_signal", "exec_chain"])
def test_a_host_is_unharmed_by_sigurg(ljprof, scenario):
    assert_harmless(ljprof, [HOST, scenario], [by_record], ["env", "LJPROF_SIGNAL=URG"])


def test_a_library_that_is_bound_to_libc_first_may_reset_the_signal(ljprof):
    assert_harmless(ljprof, [HOST, "deep_binding", RESETTER])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_host_and_a_child_with_a_sanitizer_are_unharmed(ljprof, compiler, sanitizer):
    program = compile_c("""
        #include <lauxlib.h>
        #include <lualib.h>
        #include <pthread.h>
        #include <stdlib.h>
        static void *run(void *code)
        {
            lua_State *vm = luaL_newstate();
            luaL_openlibs(vm);
            if (luaL_dostring(vm, code))
                abort();
            lua_close(vm);
            return NULL;
        }
        int main(int count, char **words)
        {
            pthread_t thread;
            if (getenv("LUA_INIT"))
                run(getenv("LUA_INIT"));
            pthread_create(&thread, NULL, run, words[1]);
            run(words[1]);
            return pthread_join(thread, NULL);
        }
    """, ljprof.folder / "checked", f"-fsanitize={sanitizer}", *luajit_flags(), compiler=compiler)
    command = [program, WORK + "work(0.15)"]
    assert_harmless(ljprof, ["sh", "-c", '"$@"; exit', "sh", *command], [by_record])
    assert_harmless(ljprof, command, [by_preload_with_posix_timer, by_module])


def test_a_sigprof_from_elsewhere_still_ends_the_host(ljprof):
    assert_harmless(ljprof, [HOST, "default_action"], status=-signal.SIGPROF)


def test_children_that_are_forked_at_the_same_time_have_whole_stacks(ljprof):
    (capture,) = assert_harmless(ljprof, [HOST, "two_forks"], [by_module])
    stacks = capture.stacks()
    assert stacks.incomplete() < 0.05 * stacks.under("work")


def test_a_child_can_start_a_thread_although_the_loader_was_locked_at_its_fork(ljprof):
    """Nothing unlocks the loader's list in the child. The program has no Lua, so the agent still looks for one."""
    program = compile_c("""
        #include <link.h>
        #include <pthread.h>
        #include <sys/wait.h>
        #include <unistd.h>
        static pthread_barrier_t locked;
        static int stay(struct dl_phdr_info *module, size_t size, void *unused)
        {
            pthread_barrier_wait(&locked);
            return pause();
        }
        static void *list_modules(void *unused) { dl_iterate_phdr(stay, unused); return unused; }
        static void *leave(void *unused) { return unused; }
        int main(void)
        {
            pthread_t thread;
            int status;
            pthread_barrier_init(&locked, NULL, 2);
            pthread_create(&thread, NULL, list_modules, NULL);
            pthread_barrier_wait(&locked);
            if (fork() == 0) {
                alarm(20);
                _exit(pthread_create(&thread, NULL, leave, NULL));
            }
            _exit(wait(&status) < 0 || status);
        }
    """, ljprof.folder / "forker")
    run([program])
    assert by_preload(ljprof, [program]).process.returncode == 0


def test_a_child_can_load_a_library_although_another_thread_was_closing_one(ljprof):
    assert_harmless(ljprof, [HOST, "fork_beside_loader", PLUGIN], [by_preload])


def test_another_librarys_wrappers_are_still_called(ljprof):
    wrapper = compile_c(r"""
        #include <dlfcn.h>
        #include <errno.h>
        #include <pthread.h>
        #include <stdio.h>
        #include <string.h>
        int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument)
        {
            if (strcmp(program_invocation_short_name, "ljprof"))
                puts("wrapped");
            return ((__typeof__(&pthread_create))dlsym(RTLD_NEXT, "pthread_create"))(id, attributes, routine, argument);
        }
    """, ljprof.folder / "wrapper.so")
    prefix = ["env", f"LD_PRELOAD={wrapper}"]
    for capture in assert_harmless(ljprof, [HOST, "blocked_signal"], [by_record, by_module], prefix):
        assert "wrapped" in capture.process.stdout


def test_a_host_whose_children_get_a_new_pid_namespace_keeps_its_first_child(ljprof):
    """That child is the namespace's process 1, and no other can be born once it has ended."""
    command = [*OWN_NAMESPACES, "--pid", "luajit", "-e", "os.execute('echo $$')"]
    process = by_preload(ljprof, command).process
    assert process.stdout == run(command).stdout == "1\n"
    assert "PID namespace" in process.stderr


def test_libraries_can_be_loaded_and_unloaded_in_a_storm(ljprof):
    recorded, *_ = assert_harmless(ljprof, [HOST, "loader_storm", PLUGIN])
    assert recorded.stacks().under("load_and_unload", "plugin_compute") > 0


def test_a_host_that_is_process_1_sees_no_child(ljprof):
    prefix = [*OWN_NAMESPACES, "--pid", "--fork", "--mount-proc"]
    assert_harmless(ljprof, [HOST, "no_children"], [by_preload, by_module], prefix)


def test_a_host_in_its_own_pid_namespace_is_recorded_from_outside(ljprof):
    command = [*OWN_NAMESPACES, "--pid", "--fork", "--mount-proc", HOST, "no_children"]
    (capture,) = assert_harmless(ljprof, command, [by_record])
    assert [process["pid"] > 1 for process in capture.info()["processes"]] == [True]


def test_a_host_that_starts_as_a_subreaper_sees_no_child(ljprof):
    """The flag outlasts exec, so it is set before the agent starts the recorder."""
    launcher = compile_c("""
        #include <sys/prctl.h>
        #include <unistd.h>
        int main(int count, char **words) { return prctl(PR_SET_CHILD_SUBREAPER, 1) || execvp(words[1], words + 1); }
    """, ljprof.folder / "as_subreaper")
    assert_harmless(ljprof, [HOST, "no_children"], [by_preload], [launcher])


def test_a_host_with_few_descriptors_has_them_all(ljprof):
    assert_harmless(ljprof, [HOST, "no_descriptors"], [by_preload], ["prlimit", "--nofile=8:1024"])


@pytest.mark.parametrize("action", ["deny", "kill"])
@pytest.mark.parametrize("call", ["perf_event_open", "process_vm_readv", "getrusage"])
def test_a_seccomp_filter_costs_only_the_call_that_it_forbids(ljprof, action, call):
    captures = assert_harmless(ljprof, [HOST, "fibers"], [by_record, by_preload], [SANDBOX, action, call])
    if call == "perf_event_open":
        for capture in captures:
            assert capture.info()["timer"] in ("posix", "ptrace")
            assert "SystemCallFilter=perf_event_open" in capture.text("info", "--json")


def test_a_filter_around_the_command_alone_is_reported(ljprof):
    (capture,) = assert_harmless(ljprof, [SANDBOX, "kill", "perf_event_open", HOST, "no_children"], [by_record])
    assert capture.info()["timer"] in ("posix", "ptrace")
    assert "the program could not open a perf event" in capture.text("info", "--json")


def test_a_filter_that_forbids_shared_memory_leaves_the_host_unprofiled(ljprof):
    control = run([HOST, "no_children"])
    process = by_preload(ljprof, [HOST, "no_children"], [SANDBOX, "kill", "shmget"]).process
    assert (process.returncode, process.stdout) == (0, control.stdout)
    assert "seccomp" in process.stderr and process.stderr.count("\n") == 1


LUA_PROGRAMS = {
    "error_in_a_trace": """
        local buffer = require("string.buffer")
        local text = buffer.encode({1, 2, 3, "four"})
        local cut, failures = text:sub(1, -3), 0
        for i = 1, 3e5 do
          if not pcall(buffer.decode, i % 100 == 0 and cut or text) then failures = failures + 1 end
        end
        print(failures)
    """,
    "jit_profiler": """
        local profile, seen = require("jit.profile"), 0
        profile.start("i4", function(_, samples) seen = seen + samples end)
        repeat work(0.01) until seen >= 20
        profile.stop()
        print(seen < 1000)
    """,
    "flushes": """
        local sum = 0
        for round = 1, 1500 do
          sum = sum + load("local x = 0 for i = 1, 2e4 do x = x + i % " .. round .. " end return x")()
          jit.flush()
        end
        print(sum)
    """,
    "shrinking_heap": """
        local function deep(n) return n > 0 and deep(n - 1) + 1 or 0 end
        for _ = 1, 15 do
          local kept = {}
          for i = 1, 100 do kept[i] = coroutine.wrap(function() coroutine.yield(deep(3000)) end) kept[i]() end
          for i = 101, 140 do kept[i] = string.rep("x", 2e5 + i) end
          kept = nil
          collectgarbage()
        end
        print(collectgarbage("count") < 2000)
    """,
    "code_without_unwind_tables": """
        local ffi = require("ffi")
        ffi.cdef("void *mmap(void *, size_t, int, int, int, long); int mprotect(void *, size_t, int);")
        local code = ffi.C.mmap(nil, 4096, 3, 0x22, -1, 0)
        local bytes = ({
          -- push rbp; mov rbp, -1; push rbp; sub rsp, 4096; 1: dec edi; jnz 1b; add rsp, 4096; pop rax; pop rbp; ret
          x64 = "5548c7c5ffffffff554881ec00100000ffcf75fc4881c400100000585dc3",
          -- stp x29, x30, [sp, #-16]!; mov x29, #-1; mov x30, #-1; sub sp, sp, #4096; 1: subs w0, w0, #1; b.ne 1b
          -- add sp, sp, #4096; ldp x29, x30, [sp], #16; ret
          arm64 = "fd7bbfa91d0080921e008092ff0740d100040071e1ffff54ff074091fd7bc1a8c0035fd6",
        })[jit.arch]
        ffi.copy(code, (bytes:gsub("..", function(pair) return string.char(tonumber(pair, 16)) end)))
        ffi.C.mprotect(code, 4096, 5) -- which also brings the instruction cache up to date
        local call, sum = ffi.cast("int (*)(int)", code), 0
        for _ = 1, 3000 do sum = sum + call(1e5) end
        print(sum)
    """,
}


@pytest.fixture(scope="module")
def shared_luajit(tmp_path_factory):
    """The `luajit` program has its own unwinder, which hides a stolen _Unwind_RaiseException."""
    return compile_c("""
        #include <lauxlib.h>
        #include <lualib.h>
        #include <stdlib.h>
        int main(int count, char **words)
        {
            lua_State *vm = luaL_newstate();
            luaL_openlibs(vm);
            const char *start = getenv("LUA_INIT");
            return (start && luaL_dostring(vm, start)) || luaL_dofile(vm, words[1]) ? lua_error(vm) : 0;
        }
    """, tmp_path_factory.mktemp("host") / "shared_luajit", *luajit_flags())


@pytest.mark.parametrize("name", LUA_PROGRAMS)
def test_a_lua_program_is_unharmed(ljprof, shared_luajit, name):
    # A recorder that shares its core falls behind 1,500 new traces. This buffer holds the whole run.
    captures = assert_harmless(ljprof, [shared_luajit, ljprof.script(WORK + LUA_PROGRAMS[name] + "work(0.1)")],
                               prefix=["env", "LJPROF_BUFFER_SIZE=16384"])
    assert [capture.info()["lost"] for capture in captures] == [0] * len(WAYS)


def test_cpp_exceptions_and_destructors_work_as_ever(ljprof):
    program = compile_c(r"""
        #include <cstdio>
        #include <lua.hpp>
        #include <pthread.h>
        #include <stdexcept>
        static int destroyed, caught;
        struct Guard { ~Guard() { destroyed++; } };
        __attribute__((noinline)) static void fail(int depth)
        {
            Guard guard;
            if (!depth)
                throw std::runtime_error("failed");
            fail(depth - 1);
        }
        static int fail_in_lua(lua_State *vm) { Guard guard; return luaL_error(vm, "failed"); }
        static void *leave(void *) { Guard guard; pthread_exit(nullptr); }
        int main(int, char **words)
        {
            lua_State *vm = luaL_newstate();
            luaL_openlibs(vm);
            if (luaL_dostring(vm, words[1]))
                lua_error(vm);
            for (int i = 0; i < 10000; i++) {
                try { fail(5); } catch (const std::exception &) { caught++; }
                caught += lua_cpcall(vm, fail_in_lua, nullptr) == LUA_ERRRUN;
                lua_pop(vm, 1);
                pthread_t thread;
                if (i % 100 == 0 && pthread_create(&thread, nullptr, leave, nullptr) == 0)
                    pthread_join(thread, nullptr);
            }
            std::printf("%d %d\n", caught, destroyed);
        }
    """, ljprof.folder / "thrower", *luajit_flags(), compiler="c++")
    code = WORK + 'load(os.getenv("LUA_INIT") or "")() work(0.1)'
    recorded, *_ = assert_harmless(ljprof, [program, code])
    assert recorded.process.stdout == "20000 70100\n"


def test_the_same_traces_are_compiled(ljprof):
    script = ljprof.script(WORK + """
        jit.off(work)
        local events = {}
        jit.attach(function(what, number) events[#events + 1] = what .. number end, "trace")
        local sum = 0
        for i = 1, 2e7 do sum = sum + (i % 3 == 0 and i or i % 5 == 0 and 2 or 1) end
        print(sum, table.concat(events, " "))
        work(0.1)
    """)
    assert_harmless(ljprof, ["luajit", script], [by_record, by_preload])


def test_a_host_with_stacks_too_deep_for_the_rate_still_gets_on(ljprof):
    """Walking this stack takes longer than a period."""
    script = ljprof.script(WORK + """
        jit.off()
        local function deep(n)
          if n > 0 then return deep(n - 1) + 1 end
          for i = 1, 1e7 do n = n + i % 2 end
          work(0.1)
          return n
        end
        print(deep(10000))
    """)
    assert_harmless(ljprof, ["luajit", script], [by_record])


def test_a_full_disk_costs_the_capture_and_nothing_else(ljprof):
    """The disk has room for the header, and not for the samples."""
    (ljprof.folder / "disk").mkdir()
    prefix = [*OWN_NAMESPACES, "--mount", "sh", "-c", 'mount -t tmpfs -o size=4k none disk && exec "$@"', "sh"]
    command = ["luajit", ljprof.script(WORK + "work(1.2) print('done') os.exit(7)")]
    env = {"LJPROF_FREQUENCY": RATE, "LJPROF_OUTPUT": "disk/x"}
    for start in ([LJPROF, "record"], ["env", f"LD_PRELOAD={AGENT}"]):
        process = run([*prefix, *start, *command], status=7, cwd=ljprof.folder, env=env)
        assert process.stdout == "done\n"
        assert "cannot write disk/x: No space left on device" in process.stderr


def recording_steps(ljprof, *options):
    command = [LJPROF, "record", *options, "--", "luajit", ljprof.script(STEPS)]
    return started(command, cwd=ljprof.folder, stdin=subprocess.PIPE)


def test_the_host_outlives_a_killed_recorder_and_stops_sampling(ljprof):
    has_perf_event = 'work(0.03) return io.open("/proc/self/maps"):read("*a"):find("perf_event") or 0'
    with recording_steps(ljprof, "-F", RATE) as process:
        wait_until(lambda: ask(process, has_perf_event), "sampling to begin")
        process.kill()
        wait_until(lambda: time.sleep(0.3) or not ask(process, has_perf_event), "sampling to end")
        assert ask(process, "work(0.1) return 7") == 7
        process.stdin.close()
        assert (process.stdout.read(), process.stderr.read()) == ("", "")


def test_a_stopped_recorder_loses_samples_but_no_name_and_no_count(ljprof):
    """`late` is first met while the ring is full."""
    with recording_steps(ljprof, "-F", 1000, "--buffer-size", 4) as process:
        ask(process, "work(0.05)")
        process.send_signal(signal.SIGSTOP)
        ask(process, "work(0.2) function late(seconds) work(seconds) return 1 end late(0.1)")
        process.send_signal(signal.SIGCONT)
        for _ in range(20):
            seconds = ask(process, "late(0.01) os.execute('sleep 0.01')")
        _, messages = process.communicate()
    capture = Capture(ljprof.folder / "ljprof.data")
    info, stacks = capture.info(), capture.stacks()
    assert process.returncode == 0 and "samples were lost" in messages
    assert info["lost"] > 200
    assert info["lost"] + info["samples"] == pytest.approx(1000 * seconds, rel=0.08)
    assert stacks.under("late", "work") > 20
    assert stacks.incomplete() <= 1
