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


def assert_table_agrees(page, capture, *filters):
    """The Functions tab against `report --functions`. Returns the self and the total weights of its rows."""
    selves, totals = (function_weights(capture, kind, *filters) for kind in ("self", "total"))
    whole = sum(selves.values())
    assert page.selected() == whole
    rows = page.rows("#function-rows .row")
    assert len(rows) >= min(len(totals), 15)
    labels = [name if name in totals else f"{name} ({place})" for *_, name, place in rows]
    for label, (self_share, _, total_share, *_) in zip(labels, rows):
        assert (self_share, total_share) == (share(selves[label], whole) if selves[label] else "",
                                             share(totals[label], whole))
    return [selves[label] for label in labels], [totals[label] for label in labels]
