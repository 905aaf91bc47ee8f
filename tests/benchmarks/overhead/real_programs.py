"""Real programs for benchmarks. Each starts behind any wrapper, such as `ljprof record --`.

    with start("nginx", wrapper, directory) as program:
        requests = finish_load(program.load(seconds))   # servers only
    print(program.ended)
"""

import functools
import os
import re
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Sequence

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "programs"
BATCHES = ("luacheck", "neovim")
SERVERS = ("nginx", "tarantool")
NAMES = BATCHES + SERVERS
NEOVIM_STARTS = 4
PATIENCE = 120  # seconds, for a server to start


@functools.cache
def host(name: str) -> tuple[str, ...]:
    """The words that start one of tests/hosts in its environment. The last is its executable."""
    def get(*arguments: str) -> list[str]:
        return subprocess.run([str(HERE.parents[1] / "hosts/get"), *arguments], check=True, text=True,
                              stdout=subprocess.PIPE, env=os.environ | {"LUA_PATH": f"{PROGRAMS}/?.lua;;"}
                              ).stdout.splitlines()

    return ("env", f"LUA_PATH={PROGRAMS}/?.lua;;", *get("--env", name), *get(name))


def cpu_seconds(pid: int) -> float:
    """Of a process and all its threads, without its children. It may have ended, until it is waited for."""
    scheduler_clock = 2
    return time.clock_gettime(~pid << 3 | scheduler_clock)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@dataclass
class Ended:
    own_seconds: float  # of CPU time in the first process, which is the profiler's if one wraps the program
    all_seconds: float  # with all its descendants
    errors: str


@dataclass
class Program:
    name: str
    directory: Path
    port: int
    process: subprocess.Popen[bytes]
    server_pid: int = 0  # of the process that runs Lua
    ended: Ended | None = None

    def await_server(self) -> None:
        ready, deadline = self.directory / "ready", time.monotonic() + PATIENCE
        while not (ready.exists() and ready.read_text().endswith("\n")):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"{self.name} did not start: {(self.directory / 'errors').read_text()}")
            time.sleep(0.02)
        self.server_pid = int(ready.read_text())

    def load(self, seconds: int, before: Sequence[str] = ()) -> subprocess.Popen[str]:
        """Starts a client on the loopback interface, for finish_load."""
        if self.name == "nginx":
            command = [*host("wrk"), "--threads", "1", "--connections", "8", "--duration", str(seconds), "--timeout",
                       "30", "--script", str(PROGRAMS / "gateway/load.lua"), f"http://127.0.0.1:{self.port}"]
        else:
            command = [*host("tarantool"), str(PROGRAMS / "tarantool/load.lua"), str(self.port), str(seconds)]
        return subprocess.Popen([*before, *command], text=True, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL)

    def stop_server(self) -> None:
        master = self.directory / "nginx.pid"
        if master.exists():
            os.kill(int(master.read_text()), signal.SIGQUIT)
        else:
            os.kill(self.server_pid, signal.SIGTERM)

    def wait(self) -> Ended:
        os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOWAIT)
        own = cpu_seconds(self.process.pid)
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        errors = (self.directory / "errors").read_text()
        found_warnings = self.name == "luacheck" and "Total: " in (self.directory / "output").read_text()
        if self.process.returncode and not found_warnings:
            raise SystemExit(f"{self.name} ended with {self.process.returncode}: {errors}")
        return Ended(own, usage.ru_utime + usage.ru_stime, errors)


def finish_load(client: subprocess.Popen[str]) -> int:
    """Returns the number of requests that were answered."""
    output = client.communicate()[0]
    counts = re.findall(r"^(\d+) requests$", output, re.MULTILINE)
    if client.returncode or not counts:
        raise SystemExit(f"the load failed: {output}")
    return int(counts[0])


def nginx_command(directory: Path, port: int) -> list[str]:
    root = Path(host("nginx")[-1]).parents[2]
    words = {"MODULES": root / "usr/lib/nginx/modules", "PORT": port,
             "USER": "" if os.getuid() else "user root;",  # nobody could not read this tree
             "LUA_PATH": f"{PROGRAMS}/?.lua;{root}/usr/share/lua/5.1/?.lua;{root}/lua/?.lua;;"}
    template = (PROGRAMS / "gateway/nginx.conf").read_text()
    (directory / "nginx.conf").write_text(re.sub(r"@(\w+)@", lambda found: str(words.get(found[1], "")), template))
    return [*host("nginx"), "-p", f"{directory}/", "-c", "nginx.conf", "-e", "stderr"]


def command_of(name: str, directory: Path, port: int, luajit_options: Sequence[str]) -> list[str]:
    if name == "luacheck":
        # Through os.exit, jit.p would not write its report.
        return ["luajit", *luajit_options, "-e", "local exit = os.exit function os.exit(code) exit(code, true) end",
                "/usr/bin/luacheck", "--no-cache", "/usr/share/lua/5.1/pl", "/usr/share/lua/5.1/ldoc"]
    if name == "neovim":
        *environment, nvim = host("nvim-conda")
        return [*environment, f"NVIM_LOG_FILE={directory}/log", "sh", "-ec", 'for _ in $0; do "$@"; done',
                "start " * NEOVIM_STARTS, nvim, "--clean", "--headless", "-n", "-u", str(PROGRAMS / "nvim_start.lua")]
    if name == "nginx":
        return nginx_command(directory, port)
    return [*host("tarantool"), str(PROGRAMS / "tarantool/server.lua"), str(directory), str(port)]


@contextmanager
def start(name: str, wrapper: Sequence[str], directory: Path, luajit_options: Sequence[str] = ()) -> Iterator[Program]:
    """Runs a subject in an empty directory. A server is ready inside the block, and stopped at its end.
    A batch program is waited for there."""
    port = free_port()
    command = [*wrapper, *command_of(name, directory, port, luajit_options)]
    with open(directory / "output", "w") as output, open(directory / "errors", "w") as errors:
        program = Program(name, directory, port,
                          subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors))
    try:
        if name in SERVERS:
            program.await_server()
        yield program
    except BaseException:
        if not program.server_pid:
            program.process.terminate()
        raise
    finally:
        if program.server_pid:
            program.stop_server()
    program.ended = program.wait()
