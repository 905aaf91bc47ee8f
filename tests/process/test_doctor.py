"""ljprof doctor."""

import json
import os
import shutil
import signal

import pytest

from harness import BUILD, compile_c, find_host, run, started, wait_until

BUSY = "while os.clock() < 0.3 do ('x'):rep(9999):gsub('x', 'y') end"


def doctor(ljprof, *arguments, status=0, **options):
    result = json.loads(ljprof.run("doctor", "--json", *arguments, status=status, **options).stdout)
    assert result["ok"] == (status == 0)
    for check in result["checks"]:
        assert check["summary"] and (check["status"] == "ok") == (check["next_step"] is None), check
    return result["checks"]


def only(checks, name, **values):
    [check] = [check for check in checks if check["name"] == name and values.items() <= check.items()]
    return check


def test_system_luajit_is_examined_by_default_and_nothing_is_left_behind(unprivileged_ljprof, public_path):
    before = set(public_path.iterdir())
    checks = doctor(unprivileged_ljprof, env={"TMPDIR": public_path})
    assert only(checks, "vm")["version"].startswith("LuaJIT 2.1")
    layout = only(checks, "layout")
    assert layout["verified"] and "inlined functions" in layout["features"] and layout["offsets"]["thread.base"] == 32
    assert only(checks, "stacks")["samples"] > 0
    assert set(public_path.iterdir()) == before


@pytest.mark.parametrize("variables", [
    {"LJPROF_PAUSED": 1}, {"LJPROF_MODE": "alloc", "LJPROF_ALLOC_INTERVAL": 10**6},
    {"LJPROF_ROTATE": 0.1, "LJPROF_ON_ROTATE": "touch uploaded", "LJPROF_JITDUMP": 1},
], ids=["paused", "alloc", "rotate"])
def test_the_variables_of_a_service_do_not_spoil_the_trial(ljprof, tmp_path, variables):
    checks = doctor(ljprof, "--", "luajit", "-e", BUSY, env=variables | {"TMPDIR": tmp_path})
    assert 0 < only(checks, "stacks")["samples"] < 10**6
    assert not list(tmp_path.iterdir())


def test_timer_is_the_one_that_record_uses(ljprof):
    timer = only(doctor(ljprof, "--", "luajit", "-v"), "timer")
    assert timer["timer"] == ljprof.record_lua(BUSY).info()["timer"]
    assert 0 < timer["top_frequency_hz"] <= 10100


@pytest.mark.parametrize("refusal", ["deny", "kill"])
def test_denied_perf_gives_the_true_rate_and_the_way_to_lift_it(ljprof, refusal):
    sandbox = [BUILD / "tests" / "harm" / "harm_sandbox", refusal, "perf_event_open"]
    checks = json.loads(run([*sandbox, ljprof.program, "doctor", "--json"]).stdout)["checks"]
    timer = only(checks, "timer", status="warning", timer="posix")
    assert 0 < timer["top_frequency_hz"] < 1500 and "perf_event" in timer["next_step"]
    assert only(checks, "stacks")["samples"] > 0


def test_missing_symbols_come_with_their_package(ljprof, tmp_path):
    luajit = os.path.realpath(shutil.which("luajit"))
    assert only(doctor(ljprof, "--", luajit, "-e", BUSY), "symbols", path=luajit)["package"] == "luajit-dbgsym"
    copy = shutil.copy(luajit, tmp_path)
    unpackaged = only(doctor(ljprof, "--", copy, "-e", BUSY), "symbols", path=copy)
    assert unpackaged["package"] is None and "without stripping" in unpackaged["next_step"]


def test_build_without_jit_lacks_traces_and_that_is_no_problem(ljprof):
    checks = doctor(ljprof, "--", find_host("luajit-nojit")[0], "-v")
    assert only(checks, "vm")["version"].endswith("no JIT")
    assert "traces" not in only(checks, "layout", status="ok")["features"]


def test_puc_lua_is_a_problem(ljprof):
    assert "Lua 5.4" in only(doctor(ljprof, "--", "lua5.4", "-v", status=1), "vm", status="problem")["summary"]


def test_program_without_lua_is_a_problem_and_its_output_stays_out_of_the_json(ljprof):
    checks = doctor(ljprof, "--", "echo", "hello", status=1)
    assert any(check["status"] == "problem" and "LuaJIT" in check["summary"] for check in checks)


def test_static_program_is_tried_from_outside(ljprof, tmp_path):
    program = compile_c("int main(void) { return 0; }", tmp_path / "alone", "-static")
    checks = doctor(ljprof, "--", program, status=1)
    assert any(check["status"] == "problem" and "no LuaJIT" in check["summary"] for check in checks)


def test_missing_command_is_a_problem(ljprof):
    ended = ljprof.run("doctor", "--", "no-such-program", status=1)
    assert "no-such-program could not be recorded" in ended.stdout and "no-such-program" in ended.stderr


def test_layout_file_of_another_build_is_a_warning(ljprof, tmp_path):
    (tmp_path / "other.layout").write_text("format = 1\ngc64 = 0\n")
    checks = doctor(ljprof, "--layout", "other.layout", "--", "luajit", "-v")
    assert "for another build" in only(checks, "layout", status="warning")["summary"]


def test_interrupt_ends_a_server_and_still_gives_the_verdict(ljprof, tmp_path):
    server = "io.open('ready', 'w'):close() while true do end"
    with started([ljprof.program, "doctor", "--", "luajit", "-joff", "-e", server], cwd=tmp_path) as process:
        wait_until((tmp_path / "ready").exists, "the program to start")
        process.send_signal(signal.SIGINT)
        assert "ljprof works here" in process.communicate(timeout=60)[0]
