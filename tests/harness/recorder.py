"""Making captures."""

import itertools
import textwrap

from .build import AGENT, LJPROF, WORKLOADS
from .capture import Capture
from .process import run


class Profiler:
    """Runs ljprof in `folder`. Every method passes its keyword options on to run()."""

    def __init__(self, folder, program=LJPROF, agent=AGENT, **options):
        self.folder = folder
        self.program = program
        self.agent = agent
        self.options = {"cwd": folder} | options
        self.numbers = itertools.count(1)

    def run(self, *arguments, **options):
        """Runs `ljprof ARGUMENTS`."""
        return run([self.program, *arguments], **self.options | options)

    def script(self, source, name="app.lua"):
        """Writes a Lua file, and returns its name. A newline that opens `source` is dropped."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source).removeprefix("\n"))
        return name

    def record(self, command, *record_options, **options):
        """Runs `ljprof record RECORD_OPTIONS -- COMMAND`."""
        path = self._next_capture()
        return Capture(path, self.run("record", "-o", path, *record_options, "--", *command, **options))

    def record_lua(self, source, *record_options, luajit=("luajit",), **options):
        """Records `source` as app.lua."""
        return self.record([*luajit, self.script(source)], *record_options, **options)

    def record_workload(self, name, *record_options, seconds=1, luajit=("luajit",), env=None, **options):
        """Records one of tests/workloads."""
        env = {"SECS": seconds, "LUA_PATH": f"{WORKLOADS}/?.lua;;"} | (env or {})
        return self.record([*luajit, WORKLOADS / f"{name}.lua"], *record_options, env=env, **options)

    def preload(self, command, env=None, **options):
        """Runs `command` with a bare LD_PRELOAD."""
        path = self._next_capture()
        env = {"LD_PRELOAD": self.agent, "LJPROF_OUTPUT": path} | (env or {})
        return Capture(path, run(command, env=env, **self.options | options))

    def _next_capture(self):
        return self.folder / f"capture{next(self.numbers)}.data"
