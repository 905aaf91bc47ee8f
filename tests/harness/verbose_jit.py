"""LuaJIT's own account of a run, from `luajit -jv=FILE`, as the truth for ljprof's advice."""

import re
from collections import defaultdict

TRACE = re.compile(r"\[TRACE +(?P<number>\d+|---) (?P<parent>\(\S+\) )?(?P<place>.+?:-?\d+|\S+) (?P<rest>.*)\]")
BYTECODE_NUMBER = re.compile(r"bytecode \w+")


def normal_place(file, line):
    """-jv shows a file without its folders."""
    return f"{file.rsplit('/', 1)[-1]}:{line}"


def normal_reason(reason):
    """Older builds give a bytecode's number, and ljprof has `?` for a detail that LuaJIT did not keep."""
    return BYTECODE_NUMBER.sub("bytecode", reason.split(" at ")[0].replace("bytecode ?", "bytecode x"))


class VerboseLog:
    def __init__(self, text):
        self.flushes = text.count("[TRACE flush]")
        self.stitches = defaultdict(set)  # what the traces that start at a place stop for
        self.aborts = defaultdict(set)  # reasons, by where the trace started
        self.compiled = set()  # where root traces start
        for found in TRACE.finditer(text):
            place, rest = found["place"], found["rest"]
            if found["number"] == "---":
                self.aborts[place].add(normal_reason(rest.removeprefix("-- ")))
                continue
            if not found["parent"]:
                self.compiled.add(place)
            if rest.startswith("stitch "):
                self.stitches[place].add(rest.split()[1])
