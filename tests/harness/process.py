"""Running programs, so that none outlives its test."""

import contextlib
import os
import shlex
import signal
import subprocess
import time

Finished = subprocess.CompletedProcess
NOBODY = 65534
# Only a hang may take this long, even on a loaded machine.
TIMEOUT = 300


def ordinary_user():
    """Options for run() and started() that drop root, if the tests have it."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def is_recording_option(variable):
    return variable.startswith("LJPROF_") and variable not in ("LJPROF_BUILD", "LJPROF_HOSTS", "LJPROF_LEFT_OUT")


@contextlib.contextmanager
def started(command, env=None, **options):
    """Starts `command` in a process group of its own, and kills the group if the command is left running.

    `env` adds to the environment; None removes a variable. The options are subprocess.Popen's.
    """
    inherited = {name: value for name, value in os.environ.items() if not is_recording_option(name)}
    environment = {name: str(value) for name, value in (inherited | (env or {})).items() if value is not None}
    defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    if options.get("text", True):
        defaults |= {"encoding": "utf-8", "errors": "surrogateescape"}
    words = [str(word) for word in command]
    with subprocess.Popen(words, env=environment, start_new_session=True, **defaults | options) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def run(command, status=0, input=None, timeout=TIMEOUT, **options):
    """Runs `command` to its end, which must have `status` (negative for a signal) unless that is None."""
    if input is not None:
        options["stdin"] = subprocess.PIPE
    with started(command, **options) as process:
        stdout, stderr = process.communicate(input, timeout)
    assert status in (None, process.returncode), (
        f"{shlex.join(process.args)} ended with {process.returncode}, not {status}:\n{stdout}\n{stderr}"
    )
    return Finished(process.args, process.returncode, stdout, stderr)


def wait_until(condition, what, timeout=60):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value
