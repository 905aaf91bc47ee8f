"""Made-up captures in which time matters: loops that work and wait, and games with timed frames."""

from .crafted import OFF_CPU, Crafted

MAIN = "<main> (app.lua:0)"
# One a line.
FUNCTIONS = ("step draw spin save load search redraw autosave update physics encode write read solve sleep select "
             "next_event").split()


def lua(*names):
    """A stack of Lua functions under the main chunk."""
    return ";".join([MAIN, *(f"{name} (app.lua:{FUNCTIONS.index(name) + 1})" for name in names)])


class Timeline:
    """One thread, sampled every millisecond. `counts_waits` is false for a sampler that cannot tell."""

    def __init__(self, mode="cpu", counts_waits=True, crafted=None, **thread):
        self.crafted = crafted or Crafted(mode)
        self.thread = self.crafted.thread(**thread)
        self.counts_waits = counts_waits
        self.now = self.waits = self.instances = 0

    def work(self, stack, milliseconds, **facts):
        for _ in range(milliseconds):
            self.now += 1
            self.crafted.sample(stack, seconds=self.now / 1e3, thread=self.thread,
                                waits=self.waits if self.counts_waits else None, **facts)
            self.waits = 0
        return self

    def preempted(self, milliseconds):
        self.now += milliseconds
        return self

    def wait(self, milliseconds, stack=None):
        """In wall mode it has a stack."""
        self.waits += 1
        self.now += milliseconds
        if stack:
            self.crafted.sample(stack, weight=milliseconds, seconds=self.now / 1e3, thread=self.thread, flags=OFF_CPU,
                                state="c")
        return self

    def frame(self, *parts):
        """An instance of the zone `frame`. A part is a stack, its milliseconds, and perhaps an inner zone."""
        began, outer = self.now, self._next_instance()
        for stack, milliseconds, *inner in parts:
            zone, instance = self.crafted.zone("frame", *inner), self._next_instance() if inner else outer
            if inner:
                self.crafted.instance(zone, instance, milliseconds, outer, (self.now + 0.5) / 1e3)
            self.work(stack, milliseconds, zone=zone, instance=instance)
        self.crafted.instance(self.crafted.zone("frame"), outer, self.now - began, 0, (began + 0.5) / 1e3)
        return self

    def _next_instance(self):
        self.instances += 1
        return self.instances

    def save(self, path):
        return self.crafted.save(path, self.now / 1e3 + 0.01)


def editor(**options):
    """200 turns of 2 ms. Three of them also autosave for 38, 50 and 62 ms, and one searches for 100 ms."""
    timeline = Timeline(**options)
    for turn in range(200):
        timeline.work(lua("redraw", "spin"), 2)
        if turn in (40, 80, 120):
            timeline.work(lua("autosave", "spin"), 26 + turn * 3 // 10)
        if turn == 150:
            timeline.work(lua("search", "spin"), 100)
        timeline.wait(10)
    return timeline


def game():
    """900 frames of 4 ms with no wait between. Every 60th also autosaves for 36 ms or more, in a zone of its own."""
    timeline = Timeline()
    for number in range(1, 901):
        slow = [(lua("update", "autosave"), 35 + number // 60, "save")] if number % 60 == 0 else []
        timeline.frame((lua("update", "physics"), 3), *slow, (lua("draw"), 1))
    return timeline
