"""Captures that are cut, damaged, hostile, newer, or from the first release."""

import resource
import shutil

import pytest
from harness import LJPROF, ROOT, Capture, Stacks, run
from harness.crafted import FLUSH, FUNCTION, NOTICE, SAMPLES, SIGNATURE, Crafted, frame, record, varint


def three_parts():
    """Each frame of the file defines one stack. The last also uses the stack of the second."""
    crafted = Crafted()
    crafted.sample("main;first", 1).flush()
    crafted.sample("main;second", 10).flush()
    crafted.sample("main;third", 100).sample("main;second", 1000).sample("main;second;below", 10000)
    return crafted


def refusal(path, content=None):
    if content is not None:
        path.write_bytes(content)
    limit = 256 << 20
    result = run([LJPROF, "report", path], status=1,
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)))
    assert result.stdout == "" and str(path) in result.stderr
    return result.stderr


def test_a_capture_cut_at_any_byte_reports_its_whole_frames_with_a_warning(tmp_path):
    whole = three_parts().save(tmp_path / "whole").path.read_bytes()
    totals = []
    for size in range(len(whole)):
        result = run([LJPROF, "report", "--collapsed", "-"], input=whole[:size], text=False)
        assert b"cut off" in result.stderr
        totals.append(Stacks.parse(result.stdout.decode()).total())
    assert totals == sorted(totals) and set(totals) == {0, 1, 11, 11111}


def test_an_empty_file_says_so_and_info_makes_up_no_settings(tmp_path):
    (tmp_path / "empty").touch()
    result = run([LJPROF, "info", "empty"], cwd=tmp_path)
    assert "is empty" in result.stderr and "no samples" in result.stderr
    assert "cut off, 0 B" in result.stdout and "Hz" not in result.stdout


def test_an_empty_file_has_no_say_in_a_merge_and_no_mode_to_refuse_a_filter_by(tmp_path):
    (tmp_path / "empty").touch()
    whole = Crafted(mode="wall").sample("main").save(tmp_path / "whole")
    info = whole.json("info", "empty")
    assert (info["timer"], info["command"]) == ("perf", "app")
    assert "is empty" in Capture(tmp_path / "empty").run("report", "--off-cpu").stderr


def test_a_capture_that_lost_its_start_does_not_stretch_a_merge_back_to_1970(tmp_path):
    crafted = Crafted().sample("main;damaged")
    crafted.flush()
    crafted.frames = [crafted.frames[0][:-1], crafted.frames[1], crafted.frames[0]]
    damaged = crafted.save(tmp_path / "damaged")
    info = Crafted().sample("main;whole").save(tmp_path / "whole").json("info", damaged.path)
    assert (info["samples"], info["seconds"], info["started"]) == (2, 1, "2023-11-14T22:13:20Z")


def test_a_damaged_frame_loses_only_what_depends_on_it(tmp_path):
    crafted = three_parts()
    crafted.frames[2] = crafted.frames[2][:20] + bytes([crafted.frames[2][20] ^ 1]) + crafted.frames[2][21:]
    capture = crafted.save(tmp_path / "damaged")
    unknown = "[unknown: damaged capture]"
    assert capture.stacks() == {("main", "first"): 1, ("main", "third"): 100, (unknown,): 1000,
                                (unknown, "below"): 10000}
    assert "damaged in 1 place" in capture.run("report").stderr
    assert not capture.info()["complete"] and capture.info()["incomplete_stacks"] == 11000


def test_unknown_even_tags_and_trailing_fields_are_skipped(tmp_path):
    crafted = Crafted().sample("main", 3)
    crafted.add(1000, "from a later version")
    crafted.define(NOTICE, 0, "a note", 7, "a later field")
    info = crafted.save(tmp_path / "later").info()
    assert (info["samples"], info["complete"], info["notices"]) == (3, True, [{"level": "note", "text": "a note"}])


def test_a_function_takes_the_name_with_the_highest_rank(tmp_path):
    crafted = Crafted().sample("<anonymous> (a.lua:3)")
    crafted.define(FUNCTION, 1, "a.lua", 3, 0, 0, 0, "M.best", 2)
    crafted.define(FUNCTION, 1, "a.lua", 3, 0, 0, 0, "worse", 1)
    assert crafted.save(tmp_path / "renamed").stacks() == {("M.best (a.lua:3)",): 1}


@pytest.mark.parametrize("content, cause", [
    (b"print('hello')\n", "not an ljprof capture"),
    (SIGNATURE[:8] + (3).to_bytes(4, "little"), "newer ljprof (format 3; this one reads 1)"),
    (SIGNATURE + frame(record(1001, 5)), "tag 1001"),
    (SIGNATURE + frame(record(FLUSH) * (8 << 20)), "claims far more data"),
    (SIGNATURE + frame(bytes(16 << 20)) * 500, "claims far more data"),
    (None, "No such file or directory: make one with"),
], ids=["text", "newer", "odd tag", "many records", "many bytes", "missing"])
def test_what_cannot_be_read_is_refused_with_the_cause(tmp_path, content, cause):
    assert cause in refusal(tmp_path / "bad.data", content)


@pytest.mark.parametrize("cut", [0, 7])
def test_captures_that_were_joined_by_cat_are_refused_and_not_mixed_up(tmp_path, cut):
    first, second = (Crafted().sample(name).save(tmp_path / name).path.read_bytes() for name in ("first", "second"))
    assert "several captures" in refusal(tmp_path / "joined", first[:len(first) - cut] + second)


def test_a_folder_is_refused(tmp_path):
    assert "Is a directory" in refusal(tmp_path)


def test_counts_and_sizes_beyond_the_data_are_not_believed(tmp_path):
    crafted = Crafted()
    crafted.add(SAMPLES, 1 << 60, b"\0\0", b"\1\1")
    crafted.pending += varint(NOTICE) + varint(1 << 50)
    info = crafted.save(tmp_path / "boast").info()
    assert (info["samples"], info["complete"]) == (2, False)


def test_the_first_release_s_capture_still_reads_without_its_sources(tmp_path):
    folder = ROOT / "tests" / "captures"
    capture = Capture(tmp_path / "format1.data")
    shutil.copy(folder / "format1.data", capture.path)
    assert capture.stacks() == Stacks.parse((folder / "format1.collapsed").read_text())
    info = capture.info()
    assert (info["format_version"], info["complete"], info["frequency_hz"]) == (1, True, 999)
    assert {row["kind"] for row in capture.json("report", "--traces")} >= {"loop", "side"}
    assert "FNEW" in capture.json("report", "--aborts")[0]["reason"]
    assert [(row["name"], row["count"]) for row in capture.json("report", "--zones") if not row["depth"]] == [
        ("round", 20)]


def test_a_released_heap_and_released_waits_still_read():
    heap, waits = (Capture(ROOT / "tests" / "captures" / f"format1_{name}.data") for name in ("heap", "waits"))
    for capture in heap, waits:
        assert capture.stacks() == Stacks.parse(capture.path.with_suffix(".collapsed").read_text())
        assert capture.info()["complete"]
    assert ("shop.cache", 1000) in [(row["name"], row["entries"]) for row in heap.json("report")]
    assert [(row["line"], row["idle"]) for row in waits.json("report", "--waits")] == [(7, True)]
    assert waits.info()["sampler"] == "outside"


def test_a_long_run_takes_under_eight_bytes_a_sample(ljprof):
    """The size of the definitions is taken from a short run of the same program."""
    short, long = (ljprof.record_workload("split", "-F", "5000", seconds=seconds) for seconds in (0.3, 1.5))
    samples = long.info()["independent_samples"] - short.info()["independent_samples"]
    assert samples > 200 and long.path.stat().st_size - short.path.stat().st_size < 8 * samples
