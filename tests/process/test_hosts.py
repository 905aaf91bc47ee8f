"""Real programs that embed LuaJIT, each running a scenario whose time is split 3:1 between two functions."""

import pytest

from harness import LJPROF, ROOT, Capture, assert_share, find_host, run

HOSTS = ROOT / "tests" / "hosts"

# For each host, the ways to the scenario: frames that must stand above it in this order.
LUAJIT = ["__libc_start_main lua_cpcall lua_pcall <main>"]
NVIM = ["main do_cmdline ex_lua lua_pcall dofile <main>"]
CALLERS = {
    "luajit-debian": LUAJIT,
    "luajit2-debian": LUAJIT,
    "luajit-conda": LUAJIT,
    "luajit-openresty": LUAJIT,
    "luajit-nogc64": LUAJIT,
    "luajit-nojit": LUAJIT,
    "luajit-noffi": LUAJIT,
    "nginx": ["ngx_master_process_cycle ngx_http_core_content_phase ngx_http_lua_run_thread <main>"],
    "nvim-debian": NVIM,
    "nvim-conda": NVIM,
    "sysbench": ["lua_pcall thread_run pcall event"],
    "wrk": ["script_request request", "aeMain http_parser_execute script_response response"],
    "tarantool": ["fiber_loop luaT_call lua_pcall work"],
    "love": ["main xpcall love.update", "lua_pcall <main>"],
}


def profile(name, folder, *options, seconds=2, **settings):
    """`run` fails unless the host computed the right sums and behaved as it does alone."""
    find_host(name)
    path = folder / f"{name}.data"
    command = [HOSTS / "run", name, LJPROF, "record", "-o", path, *options, "--"]
    return Capture(path, run(command, env={"SECS": seconds} | settings, cwd=folder))


def assert_true_split(capture, *filters):
    stacks, info = capture.stacks(*filters), capture.json("info", *filters)
    major, minor = stacks.under("scenario_step", "hot_major"), stacks.under("scenario_step", "hot_minor")
    draws = (major + minor) * info["independent_samples"] // info["samples"]
    assert_share(major, major + minor, 0.75, draws)


def assert_true_profile(capture, callers, split_in=()):
    """`split_in` filters the samples whose split is judged. The frames of all are."""
    assert_true_split(capture, *split_in)
    stacks, info = capture.stacks(), capture.info()
    assert info["incomplete_stacks"] <= 0.005 * info["samples"]
    assert info["lost"] == 0
    assert {frame.rpartition("/")[2] for frame in stacks.frames() if frame.startswith("hot_")} == {
        "scenario.lua:4)", "scenario.lua:12)"}
    by_way = [stacks.under(*way.split(), "scenario_step", "hot_major") for way in callers]
    assert all(by_way) and sum(by_way) >= 0.995 * stacks.under("hot_major")


def busy_threads(capture, *filters):
    """The (pid, tid) of the threads that ran the scenario."""
    processes = capture.json("info", "--focus", "^scenario_step", *filters)["processes"]
    return {(process["pid"], thread["tid"]) for process in processes for thread in process["threads"]
            if thread["samples"]}


def test_every_host_has_an_expectation():
    assert run([HOSTS / "get", "--list"]).stdout.split() == list(CALLERS)


@pytest.mark.parametrize("name", [name for name in CALLERS if name != "nginx"])
def test_host_shows_the_split_under_its_own_frames(name, tmp_path):
    capture = profile(name, tmp_path)
    assert_true_profile(capture, CALLERS[name])
    workers = [tid for pid, tid in busy_threads(capture) if tid != pid]
    assert len(workers) == {"sysbench": 4, "wrk": 2, "love": 1}.get(name, 0)


@pytest.mark.parametrize("name", CALLERS)
def test_host_shows_the_same_from_outside(name, tmp_path):
    capture = profile(name, tmp_path, "--sampler", "outside", "-F", 999, seconds=2 if name == "nginx" else 1)
    assert capture.info()["sampler"] == "outside"
    assert_true_profile(capture, CALLERS[name])


def test_tarantools_waiting_threads_have_whole_stacks(tmp_path):
    waiting = profile("tarantool", tmp_path, "--mode", "wall", seconds=1).stacks("--off-cpu")
    assert waiting.under("start_thread", "ev_run", "epoll_poll", "epoll_wait") > 1000
    assert waiting.incomplete() < 0.005 * waiting.total()


@pytest.mark.parametrize("name", ["sysbench", "tarantool"])
def test_threads_and_fibers_show_the_split_where_perf_is_denied(name, tmp_path):
    assert_true_profile(profile(name, tmp_path, "--timer", "posix", seconds=3), CALLERS[name])


def test_where_perf_is_denied_a_game_shows_its_workers_split_and_warns_of_its_frames(tmp_path):
    capture = profile("love", tmp_path, "--timer", "posix", seconds=3)
    # The main thread sleeps in each frame, so the tick does not meet it at random: see Timers in docs/recording.md.
    [worker] = [tid for pid, tid in busy_threads(capture) if tid != pid]
    assert_true_profile(capture, CALLERS["love"], split_in=("--thread", worker))
    assert "sleeps" in capture.process.stderr and "sleeps" in capture.run("report").stderr


def test_nginx_is_followed_into_its_daemon_its_workers_and_a_reload(tmp_path):
    capture = profile("nginx", tmp_path, seconds=4)
    assert_true_profile(capture, CALLERS["nginx"])
    # Two workers serve before the reload and two others after it, but the kernel need not give each requests.
    seconds = capture.info()["seconds"]
    first, last = busy_threads(capture, "--to", 0.45 * seconds), busy_threads(capture, "--from", 0.75 * seconds)
    assert first and last and not first & last
    assert any("content_by_lua(nginx.conf:" in frame for frame in capture.stacks().frames())


def test_nginx_without_its_code_cache_keeps_names_in_a_vm_for_each_request(tmp_path):
    capture = profile("nginx", tmp_path, seconds=8, NGINX_CODE_CACHE="off")  # Most of it goes into making VMs.
    assert_true_profile(capture, CALLERS["nginx"])
    stacks = capture.stacks()
    assert stacks.under("luaL_newstate") + stacks.under("luaL_openlibs") > 0
