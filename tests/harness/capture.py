"""Reading a capture as a user's script would."""

import json
from collections import Counter

from .build import LJPROF
from .process import run


def is_frame(frame, name):
    """`name` is a whole frame, or a Lua function's name without its place."""
    return frame == name or frame.startswith(name + " (")


class Stacks(Counter):
    """Samples by stack. A stack is a tuple of frames, root first."""

    @classmethod
    def parse(cls, collapsed):
        stacks = cls()
        for line in collapsed.split("\n")[:-1]:
            stack, count = line.rsplit(" ", 1)
            stacks[tuple(stack.split(";"))] += int(count)
        return stacks

    def frames(self):
        return {frame for stack in self for frame in stack}

    def under(self, *names):
        """The samples whose stack holds all these frames in this order, with or without others between."""
        def holds(stack):
            rest = iter(stack)
            return all(any(is_frame(frame, name) for frame in rest) for name in names)

        return sum(count for stack, count in self.items() if holds(stack))

    def at(self, name):
        """The samples whose innermost frame is this one."""
        return sum(count for stack, count in self.items() if is_frame(stack[-1], name))

    def incomplete(self):
        return sum(count for stack, count in self.items() if any(frame.startswith("[unknown") for frame in stack))


class Capture:
    """A capture file. `process` is how the recording ended, with its output."""

    def __init__(self, path, process=None):
        self.path = path
        self.process = process

    def __str__(self):
        return str(self.path)

    def run(self, *arguments, **options):
        """Runs `ljprof ARGUMENTS CAPTURE` in the capture's folder."""
        return run([LJPROF, *arguments, self.path], **{"cwd": self.path.parent} | options)

    def text(self, *arguments):
        return self.run(*arguments).stdout

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def info(self):
        return self.json("info")

    def stacks(self, *filters):
        return Stacks.parse(self.text("report", "--collapsed", *filters))
