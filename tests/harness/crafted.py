"""Writes captures with known contents. It follows docs/format.md and shares no code with ljprof."""

import re

import zstandard

from .capture import Capture

SIGNATURE = b"\x89LJPROF\n" + (1).to_bytes(4, "little")
HEADER, PROCESS, THREAD, FUNCTION, LOCATION, STACK, SAMPLES = 1, 3, 5, 7, 9, 11, 13
END, NOTICE, COUNTERS, VM, MODULE, TRACE, FLUSH, ABORT, ZONE, ZONE_INSTANCES = 2, 4, 6, 10, 12, 18, 24, 26, 28, 30
PROCESSOR, ELF_ARM64 = 17, 183
MODES = ["cpu", "wall", "alloc"]
STATES = ["trace", "interpreter", "builtin", "c", "gc", "exit", "record", "optimize", "assemble", "host"]
OFF_CPU, TRACE_EXIT, DERIVED, LIVE, COROUTINE = 2, 4, 8, 16, 32
BLACKLISTED, JIT_OFF, AT_ENTRY, COMPILED_SINCE = 1, 2, 16, 32
LUA_FRAME = re.compile(r"(.*) \((.*):(\d+)\)(?:@(\d+))?(\*?)", re.DOTALL)


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(value):
    if isinstance(value, int):
        return varint(value)
    data = value.encode(errors="surrogateescape") if isinstance(value, str) else value
    return varint(len(data)) + data


def record(tag, *fields):
    return varint(tag) + field(b"".join(map(field, fields)))


def frame(content):
    return zstandard.ZstdCompressor(write_checksum=True).compress(content)


def stream(tag, rows, stepped):
    columns = [list(column) for column in zip(*rows)]
    for index in stepped:
        steps = [now - before for before, now in zip([0] + columns[index], columns[index])]
        columns[index] = [2 * step if step >= 0 else -2 * step - 1 for step in steps]
    return record(tag, len(rows), *(b"".join(map(varint, column)) for column in columns))


class Crafted:
    """A frame of a stack is `name (file:line)`, with `@line` for its current line and `*` if a trace runs in
    it; or `[marker]`; or `some.builtin`; or a native name, which is the VM's nameless code if it has a `+`."""

    def __init__(self, mode="cpu", frequency=1000, start_seconds=1_700_000_000, processor="x86-64"):
        self.frame_start = {"x86-64": b"", "arm64": record(PROCESSOR, ELF_ARM64)}[processor]
        header = record(HEADER, MODES.index(mode), frequency, 0, 0, "perf", start_seconds * 10**9, "app")
        self.frames = [frame(self.frame_start + header)]
        self.pending, self.samples, self.instances = b"", [], []
        self.ids, self.last_ids, self.last_ids_in_frame = {}, {}, {}

    def add(self, tag, *fields):
        self.pending += record(tag, *fields)

    def define(self, tag, *fields):
        if (tag, fields) not in self.ids:
            new = self.ids[tag, fields] = self.last_ids[tag] = self.last_ids.get(tag, 0) + 1
            if tag in (STACK, ZONE) and fields[0]:
                fields = (new - fields[0], *fields[1:])
            self.add(tag, new - self.last_ids_in_frame.get(tag, 0), *fields)
            self.last_ids_in_frame[tag] = new
            return new
        return self.ids[tag, fields]

    def location(self, text, variant=0):
        if lua := LUA_FRAME.fullmatch(text):
            function = self.define(FUNCTION, 1, lua[2], int(lua[3]), variant, 0, 0, lua[1])
            return self.define(LOCATION, function, int(lua[4] or lua[3]), 0, int(bool(lua[5])))
        kind = 0 if text.startswith("[unknown") else 4 if text[0] == "[" else 2 if "." in text else 3
        module = self.define(MODULE, "/bin/app", b"", 1) if kind == 3 else 0
        return self.define(LOCATION, self.define(FUNCTION, kind, "", 0, 0, module, 0, text, 0, int("+" in text)))

    def zone(self, *names):
        zone = 0
        for name in names:
            zone = self.define(ZONE, zone, name)
        return zone

    def thread(self, pid=10, tid=10, name="main"):
        return self.define(THREAD, self.define(PROCESS, pid, 0, 1, f"/bin/app --worker {pid}"), tid, name)

    def vm(self, address=0x1000):
        return self.define(VM, self.define(PROCESS, 10, 0, 1, "/bin/app --worker 10"), address)

    def abort(self, start, reason, flags=0):
        """The state of a loop, or function, that holds all the samples of its function."""
        self.add(ABORT, 0, self.vm(), self.location(start), 0, reason, flags, 1, 0, 9)
        return self

    def trace(self, number, start, kind=0, parent=0, exit=0, root=0, root_start=None, generation=0, loop_offset=0,
              code=b""):
        return self.define(TRACE, self.vm(), generation, number, self.location(start), 0, kind, parent, exit, root,
                           self.location(root_start) if root_start else 0, "loop", 0, loop_offset, 100, code)

    def sample(self, frames, count=1, weight=1, seconds=0.0, state="interpreter", thread=None, phase=0, flags=0,
               trace=0, position=0, zone=0, instance=0, variant=0, waits=None):
        stack = 0
        for text in frames.split(";") if isinstance(frames, str) else frames:
            stack = self.define(STACK, stack, self.location(text, variant))
        row = (round(seconds * 1e6), weight, stack, thread or self.thread(), 0, STATES.index(state), phase, flags,
               trace, position, zone, instance, 0 if waits is None else waits + 1)
        self.samples += [row] * count
        return self

    def instance(self, zone, number, milliseconds, parent=0, seconds=0.0):
        self.instances.append((round(seconds * 1e6), round(milliseconds * 1e6), zone, self.thread(), number, parent))

    def flush(self):
        self.pending += stream(SAMPLES, self.samples, [0, 11]) if self.samples else b""
        self.pending += stream(ZONE_INSTANCES, self.instances, [0, 4, 5]) if self.instances else b""
        self.frames.append(frame(self.frame_start + self.pending))
        self.pending, self.samples, self.instances, self.last_ids_in_frame = b"", [], [], {}

    def save(self, path, seconds=1):
        self.flush()
        path.write_bytes(SIGNATURE + b"".join(self.frames) + frame(record(END, round(seconds * 1e6))))
        return Capture(path)
