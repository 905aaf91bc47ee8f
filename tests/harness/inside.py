"""Programs that use ljprof from inside."""

from .build import BUILD, ROOT, WORKLOADS, compile_c, luajit_flags
from .hosts import find_host
from .process import run

FIXTURES = ROOT / "tests" / "inside"
# Lets a program require "ljprof", "work" and "truth".
MODULE_PATH = f"{BUILD}/?.lua;{FIXTURES}/?.lua;{WORKLOADS}/?.lua"
WITH_MODULE = {"LUA_PATH": f"{MODULE_PATH};;"}


def run_lua(ljprof, source, luajit=("luajit",), env=None, **options):
    """Runs `source` with no preload, in the profiler's folder."""
    return run([*luajit, ljprof.script(source)], env=WITH_MODULE | (env or {}), cwd=ljprof.folder, **options)


def compile_host(source, output, *flags):
    """Compiles a program that is linked to LuaJIT and to the agent."""
    return compile_c(source, output, *flags, *luajit_flags(), f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lljprof")


def luajit_host(name):
    """The command for one of the luajit hosts, with the module on its path."""
    executable, variables = find_host(name)
    variables["LUA_PATH"] = f"{MODULE_PATH};{variables.get('LUA_PATH', ';')}"
    return ["env", *(f"{variable}={value}" for variable, value in variables.items()), executable]


def by_zone(capture, *filters):
    """Samples by the names of their zones, outermost first."""
    totals = {}
    for stack, count in capture.stacks("--split", "zone", *filters).items():
        path = tuple(frame[len("[zone "):-1] for frame in stack if frame.startswith("[zone "))
        totals[path] = totals.get(path, 0) + count
    return totals
