"""Programs for the tests of recording itself."""

import subprocess

from .build import BUILD
from .process import started

HARM = BUILD / "tests" / "harm"
HOST = HARM / "harm_host"
LATE_HOST = HARM / "harm_late_host"
SANDBOX = HARM / "harm_sandbox"
WAITS = HARM / "harm_waits"
RESETTER = HARM / "libharm_resetter.so"
THROTTLE = HARM / "libharm_throttle.so"
PLUGIN = HARM / "libharm_plugin.so"

# Lua that defines work(cpu_seconds).
WORK = """
    local function work(seconds)
      local x, stop = 1, os.clock() + seconds
      repeat
        for i = 1, 1e4 do x = (x * 31 + i) % 65521 end
      until os.clock() > stop
    end
"""

# Lua that runs each line of its input, so that a test need not guess how far it has come.
STEPS = WORK + """
    io.stdout:setvbuf("no")
    for line in io.lines() do
      print(assert(load("local work = ... " .. line))(work) or os.clock())
    end
"""


def steps(ljprof, *prefix, **options):
    """Starts STEPS in the profiler's folder, after the words of `prefix`."""
    return started([*prefix, "luajit", ljprof.script(STEPS)], cwd=ljprof.folder, stdin=subprocess.PIPE, **options)


def ask(process, code):
    """Has STEPS run the code. Returns the number that it returns, or else the CPU time after it."""
    process.stdin.write(code + "\n")
    process.stdin.flush()
    return float(process.stdout.readline())
