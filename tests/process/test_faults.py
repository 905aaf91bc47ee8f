"""A sample's reads cannot fault, and a host's own faults go as they do without ljprof."""

import json
import resource
import signal
from pathlib import Path

import pytest
from harness import LJPROF, run
from harness.programs import HARM, SANDBOX

FAULT_HOST = HARM / "harm_fault_host"


def assert_same_as_alone(ljprof, scenario, status, prefix=()):
    command = [*prefix, "sh", "-c", 'ulimit -c 0; exec "$@"', "sh", FAULT_HOST, scenario]
    alone = run(command, status=status)
    capture = ljprof.record(command, "-q", "-F", 10000, status=None)
    assert (capture.process.returncode, capture.process.stdout) == (status, alone.stdout)
    # In an emulated machine a signal can take ten periods, and the few stacks then give only rough shares.
    is_rate_missed = "fewer stacks than asked for" in str(capture.info()["notices"])
    assert capture.stacks().under("work") > (0 if is_rate_missed else 500)
    return alone.stdout


@pytest.mark.parametrize("scenario", [
    "race_with_close", "race_past_libc", "restored_plainly", "changing_handlers", "ignored",
])  # fmt: skip
def test_a_vm_may_be_closed_under_a_sample(ljprof, scenario):
    assert_same_as_alone(ljprof, scenario, 0)


def test_a_sample_is_safe_where_the_kernel_may_not_copy(ljprof):
    assert_same_as_alone(ljprof, "race_with_close", 0, [SANDBOX, "kill", "process_vm_readv"])


@pytest.mark.parametrize("scenario, status", [
    ("late_handler", 0), ("handler_on_own_stack", 0), ("handler_past_libc", 0), ("one_shot_handler", -signal.SIGSEGV),
])  # fmt: skip
def test_the_hosts_handler_gets_its_own_faults_and_no_others(ljprof, scenario, status):
    output = assert_same_as_alone(ljprof, scenario, status)
    assert "signal 11, code 2, address 1" in output and "called by the kernel 1" in output


def test_a_blocked_fault_signal_stays_pending(ljprof):
    assert assert_same_as_alone(ljprof, "blocked_and_pending", 0) == "pending 11, from itself 1\n"


@pytest.mark.parametrize("scenario, number", [
    ("crash", signal.SIGSEGV), ("sent_signal", signal.SIGSEGV), ("truncated_file", signal.SIGBUS),
])  # fmt: skip
def test_a_host_without_a_handler_dies_of_the_same_signal(ljprof, scenario, number):
    assert_same_as_alone(ljprof, scenario, -number)


@pytest.mark.skipif(Path("/proc/sys/kernel/core_pattern").read_text() != "core\n"
                    or resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY,
                    reason="the kernel does not write cores into the working folder here")
def test_a_crash_leaves_the_same_stack_in_its_core(ljprof):
    def frames_in_core(*prefix):
        command = [*prefix, "prlimit", "--core=unlimited", FAULT_HOST, "crash"]
        run(command, status=-signal.SIGSEGV, cwd=ljprof.folder)
        [core] = ljprof.folder.glob("core*")
        [process] = json.loads(ljprof.run("dump", "--json", "--core", core).stdout)["processes"]
        core.unlink()
        return process["threads"][0]["frames"]

    alone = frames_in_core()
    assert "main" in [frame["function"] for frame in alone]
    assert frames_in_core(LJPROF, "record", "-F", 10000, "--") == alone
