"""Large inputs, and a recorder that falls behind. The times are in tests/benchmarks/growth.py."""

import fcntl
import os
import re
import resource
import shutil

from harness import LJPROF, ROOT, Capture, run, started, wait_until
from harness.crafted import TRACE, Crafted

BENCHMARKS = ROOT / "tests" / "benchmarks"
HOT_SAMPLES, COLD_CODE_SIZE = 16, 8192


def record_many_functions(ljprof, *arguments):
    capture = ljprof.record(["luajit", BENCHMARKS / "many_functions.lua", *map(str, arguments)])
    frames = [frame for frame in capture.stacks("--lua-only").frames() if "(module1.lua:" in frame]
    return capture, [frame for frame in frames if re.match(r"(M\.)?f\d+ ", frame)], frames


def test_the_functions_of_a_source_file_over_8_mb_have_names(ljprof, tmp_path):
    _, named, frames = record_many_functions(ljprof, 1, 1000, 150, 4e7)
    assert (tmp_path / "module1.lua").stat().st_size > 8 << 20
    # The rest are the chunk, and the two functions that make the others.
    assert len(named) >= max(len(frames) - 3, 10)


def test_5000_functions_on_one_line_have_names(ljprof):
    capture, named, frames = record_many_functions(ljprof, 1, 5000, 0, 6e7, "one-line")
    # Those that first run just before the VM is closed come too late for a search of its heap.
    assert len(named) > max(len(frames) / 2, 10)
    assert len(named) >= len(frames) - 11 or "are alike" in capture.run("report").stderr


def test_alike_functions_on_one_line_that_nothing_names_are_explained(ljprof):
    capture = ljprof.record_lua("""
        jit.off()
        local body = "list[#list + 1] = function() for _ = 1, 2e6 do end end "
        for _, work in ipairs(loadstring("local list = {} " .. body:rep(40) .. "return list")()) do work() end
        """)
    assert "are alike" in capture.run("report").stderr


def test_a_day_of_captures_reads_with_few_descriptors(ljprof, tmp_path):
    crafted = Crafted()
    crafted.sample(["main (app.lua:1)"], count=3)
    first = crafted.save(tmp_path / "0.data")
    paths = [shutil.copy(first.path, tmp_path / f"{number}.data") for number in range(1, 1441)]
    done = ljprof.run("report", "--collapsed", *paths,
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    assert done.stdout == f"main (app.lua:1) {3 * 1440}\n"


def report_kilobytes(capture):
    return int(run(["time", "-f", "%M", LJPROF, "report", capture.path]).stderr)


def test_a_report_takes_under_a_kilobyte_for_each_of_30000_traces(tmp_path):
    def peak_kilobytes(count):
        crafted = Crafted()
        for number in range(1, count + 1):
            crafted.sample(["main (app.lua:1)"], state="trace", trace=crafted.trace(number, "main (app.lua:1)"))
        return report_kilobytes(crafted.save(tmp_path / "traces.data"))

    assert peak_kilobytes(30_000) < peak_kilobytes(10) + 30_000


def test_a_report_takes_no_memory_for_the_code_of_traces(tmp_path):
    def peak_kilobytes(code_size):
        crafted = Crafted()
        start = crafted.location("main (app.lua:1)")
        for number in range(1, 201):
            crafted.define(TRACE, crafted.vm(), 0, number, start, 0, 0, 0, 0, 0, 0, "loop", 0, 0, code_size,
                           os.urandom(code_size))
            crafted.flush()
        crafted.sample(["main (app.lua:1)"])
        return report_kilobytes(crafted.save(tmp_path / "traces.data"))

    assert peak_kilobytes(200_000) < peak_kilobytes(10) + 10_000  # of 40 MB


def test_a_costly_pattern_matches_or_is_refused(tmp_path):
    crafted = Crafted()
    crafted.sample(["a" * 100 + "|-b (app.lua:1)"])
    capture = crafted.save(tmp_path / "a.data")
    assert capture.stacks("--focus", r"(\|)(\1\1)*").total() == 1
    assert capture.stacks("--ignore", "^(a*)*b").total() == 1
    assert "takes too many steps" in capture.run("report", "--focus", r"^(a*)*\1b", status=2).stderr


def test_a_capture_keeps_the_code_of_hot_traces_and_little_of_the_rest(ljprof):
    capture = ljprof.record_lua(f"""
        arg = {{150, 1500}} dofile("{BENCHMARKS}/many_traces.lua")
        local function hot() local x = 0 for i = 1, 1e8 do x = x * 0.5 + i end return x end
        hot()
        """)
    traces = capture.json("report", "--traces")
    cold = [trace for trace in traces if trace["samples"] < HOT_SAMPLES]
    assert sum(trace["code_size"] for trace in cold) > 2 * COLD_CODE_SIZE
    hot = capture.json("annotate", "--trace", str(traces[0]["trace"]))[0]
    assert hot["instructions"] and not hot["notes"]
    last = max((trace for trace in cold if trace["file"].startswith("loop")), key=lambda trace: trace["trace"])
    assert "record for longer" in capture.text("annotate", "--trace", str(last["trace"]))
    lines = {frame for frame in capture.stacks("--split", "line").frames() if frame.startswith("[line loop")}
    assert len(lines) > len(cold) / 2


def test_no_sample_is_lost_while_the_recorder_waits_for_its_output(ljprof, tmp_path):
    script = ljprof.script("""
        jit.off()
        local function deep(n) if n > 0 then return deep(n - 1) + 1 end for _ = 1, 1e5 do end return 0 end
        while os.clock() < 1.5 do deep(100) end
        io.open("done", "w"):close()
        """)
    reader, writer = os.pipe()
    room = fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    # The header and the session fit. The first second's samples do not.
    padding = room - 1000
    os.write(writer, bytes(padding))
    with started([LJPROF, "record", "-o", f"/dev/fd/{writer}", "--", "luajit", script], cwd=tmp_path,
                 pass_fds=[writer]), open(reader, "rb") as pipe:
        os.close(writer)
        wait_until((tmp_path / "done").exists, "the script's end")
        (tmp_path / "a.data").write_bytes(pipe.read()[padding:])
    info = Capture(tmp_path / "a.data").info()
    assert info["lost"] == 0 and info["samples"] > 1000
