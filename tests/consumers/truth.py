"""What `report` says of a capture: all else must agree with it."""

from collections import Counter

HOSTILE = "</script><img src=x onerror=alert(1)>"


def exported(capture, name, *options):
    path = capture.path.with_name(name)
    capture.run("export", "-o", path, *options)
    return path


def function_weights(capture, kind, *filters):
    """The "self" or "total" weight of each function that has some."""
    return +Counter({row["name"]: row[kind] for row in capture.json("report", "--functions", *filters)})


def split_label(label):
    """A function's name and its place."""
    name, bracket, place = label.partition(" (")
    return (name, place[:-1]) if bracket and place[-2:-1].isdigit() else (label, "")


def share(part, whole):
    """As the page rounds it."""
    tenths = (2000 * part + whole) // (2 * whole)
    return "<0.1%" if part and not tenths else f"{tenths / 10:.1f}%"
