"""`export` and `view` as commands: names, places and mistakes."""

import gzip
import json
import os
import pty
import re
import shlex
from xml.etree import ElementTree

import pytest

from browser import QUIET, installed
from harness import wait_until
from synthetic import synthetic_capture

NO_DISPLAY = {"DISPLAY": None, "WAYLAND_DISPLAY": None, "BROWSER": None}
FORMATS = {"html": "x.HTML", "svg": "x.svg", "pprof": "x.pprof", "speedscope": "x.speedscope.json",
           "firefox": "firefox.json"}


@pytest.mark.parametrize("name", FORMATS)
def test_ending_chooses_the_format_that_the_option_names(ljprof, threads, name):
    ljprof.run("export", "-o", FORMATS[name], threads)
    piped = ljprof.run("export", "--format", name, threads, text=False).stdout
    assert piped and (ljprof.folder / FORMATS[name]).read_bytes() == piped


@pytest.mark.parametrize("name, parse", [("svg", ElementTree.fromstring), ("pprof", gzip.decompress),
                                         ("speedscope", json.loads), ("firefox", json.loads)])
def test_empty_profile_gives_a_valid_file_and_says_why(ljprof, name, parse):
    result = ljprof.run("export", "--format", name, synthetic_capture(ljprof.folder, "cpu", 0, 1), text=False)
    assert len(parse(result.stdout)) and b"no samples" in result.stderr


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "-o flame.svg"),
    (["-o", "x.json"], 2, "--format html|svg|pprof|speedscope|firefox"),
    (["--format", "png"], 2, "png"),
    (["-o", "missing/x.svg"], 1, "cannot write missing/x.svg: No such file or directory"),
    (["--format", "svg", "-o", "."], 1, "Is a directory"),
    (["--format", "svg", "-o", "/dev/full"], 1, "No space left"),
])
def test_mistake_is_named_and_leaves_no_file(ljprof, threads, words, status, message):
    assert message in ljprof.run("export", *words, threads, status=status).stderr
    assert not list(ljprof.folder.iterdir())


def test_capture_is_never_overwritten(ljprof):
    capture = synthetic_capture(ljprof.folder, "cpu", 10, 2)
    before = capture.path.read_bytes()
    assert "is a capture" in capture.run("export", "--format", "svg", "-o", capture, status=1).stderr
    assert capture.path.read_bytes() == before


def test_failure_leaves_the_old_export(ljprof):
    (ljprof.folder / "x.svg").write_text("old")
    ljprof.run("export", "-o", "x.svg", "missing.data", status=1)
    assert {path.name: path.read_text() for path in ljprof.folder.iterdir()} == {"x.svg": "old"}


@pytest.mark.parametrize("output", [[], ["-o", "-"], ["-o", "/dev/stdout"]])
def test_pprof_is_not_written_to_a_terminal(ljprof, threads, output):
    ours, theirs = pty.openpty()
    with open(ours, "rb"), open(theirs, "wb") as terminal:
        result = ljprof.run("export", "--format", "pprof", *output, threads, stdout=terminal, status=2)
    assert "binary" in result.stderr


def test_view_adds_nothing_to_a_page_on_standard_output(ljprof, threads):
    with open(ljprof.folder / "page.html", "w") as page:
        ljprof.run("view", "-o", "/dev/stdout", threads, stdout=page, env=NO_DISPLAY)
    assert (ljprof.folder / "page.html").read_text() == ljprof.run("export", "--format", "html", threads).stdout


def test_view_refuses_a_name_that_means_another_format(ljprof, threads):
    assert "end it with .html" in ljprof.run("view", "-o", "x.svg", threads, env=NO_DISPLAY, status=2).stderr
    assert not list(ljprof.folder.iterdir())


def test_view_without_a_display_prints_the_path(ljprof, threads):
    result = ljprof.run("view", threads, env=NO_DISPLAY)
    assert result.stdout == f"{ljprof.folder.resolve()}/ljprof.html\n" and "no display" in result.stderr
    assert (ljprof.folder / "ljprof.html").read_text().startswith("<!DOCTYPE html>")


@pytest.mark.parametrize("program, variable", [("xdg-open", "DISPLAY"), ("my-browser", "BROWSER")])
def test_view_hands_the_browser_the_path_as_one_argument(ljprof, threads, program, variable):
    (ljprof.folder / program).write_text('#!/bin/sh\nprintf "%s\\n" "$@" >told && mv told opened\n')
    (ljprof.folder / program).chmod(0o755)
    name = "a b; $(touch x).html"
    ljprof.run("view", "-o", name, threads,
               env=NO_DISPLAY | {variable: program, "PATH": f"{ljprof.folder}:{os.environ['PATH']}"})
    wait_until((ljprof.folder / "opened").exists, "the browser")
    assert (ljprof.folder / "opened").read_text() == f"{ljprof.folder.resolve()}/{name}\n"


def test_a_browser_that_view_starts_draws_the_page(ljprof, stutters):
    """The real xdg-open splits $BROWSER, and a real browser prints what it has drawn."""
    browser = ljprof.folder / "browser"
    words = shlex.join([installed("chromium"), "--headless", *QUIET, "--no-sandbox", "--user-data-dir=profile",
                        "--virtual-time-budget=60000", "--dump-dom"])
    browser.write_text(f'#!/bin/sh\ntimeout 100 {words} "$2" >drawing; mv drawing drawn\n')
    browser.chmod(0o755)
    ljprof.run("view", stutters, env=NO_DISPLAY | {"BROWSER": f"{browser} --new-window %s"})
    wait_until((ljprof.folder / "drawn").exists, "the browser")
    assert re.search(r'id="selected"[^>]*>650 ms · 650 samples<', (ljprof.folder / "drawn").read_text())


def test_view_says_when_the_browser_is_missing(ljprof, threads):
    result = ljprof.run("view", threads, env={"BROWSER": "no-such-browser"})
    assert "cannot run no-such-browser" in result.stderr and result.stdout.endswith("ljprof.html\n")
