"""Where the source and the build are, and how to compile a fixture."""

import os
from pathlib import Path

from .process import run

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests" / "workloads"
BUILD = Path(os.environ.get("LJPROF_BUILD", ROOT / "build")).resolve()
LJPROF = BUILD / "ljprof"
AGENT = BUILD / "libljprof.so"
# The name of this processor's arch folders.
ARCH = os.uname().machine.replace("aarch64", "arm64")


def luajit_flags(link=True):
    """The compiler's flags for the system's libluajit. A Lua module wants link=False."""
    return run(["pkg-config", "--cflags", *(["--libs"] if link else []), "luajit"]).stdout.split()


def compile_c(source, output, *flags, compiler="cc"):
    """Compiles `source`, a Path or the text of a program, to `output`, which it returns.

    An output that ends in .so is a shared library. For C++, pass compiler="c++".
    """
    if isinstance(source, str):
        text, source = source, output.with_suffix(".cpp" if "++" in compiler else ".c")
        source.write_text(text)
    shared = ["-shared", "-fPIC"] if output.suffix == ".so" else []
    includes = [f"-I{ROOT}/include", f"-I{BUILD}/arch"]
    run([compiler, "-O2", "-D_GNU_SOURCE", "-pthread", *includes, *shared, source, "-o", output, *flags])
    return output
