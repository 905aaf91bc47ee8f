"""scripts/check-includes, on small trees that break its rules."""

import pytest

from harness import ROOT, run

ALLOWED = {
    "include/contract/ring.h": [],
    "inspect/memory/reader.h": ["contract/ring.h"],
    "inspect/walk/walker.c": ["inspect/memory/reader.h", "inspect/walk/arch/frame.h"],
    "inspect/walk/arch/x86_64/frame.h": ["inspect/walk/walker.h"],
    "agent/sampler/handler.c": ["inspect/walk/walker.h"],
    "symbolize/lua/names.c": ["inspect/memory/reader.h"],
    "cli/report/lines.c": ["cli/profile/profile.h", "symbolize/lua/names.h"],
}


def check(folder, files, status):
    for name, headers in (ALLOWED | files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f'#include "{header}"\n' for header in headers))
    return run([ROOT / "scripts" / "check-includes", folder], status).stderr


def test_includes_that_run_one_way_pass(tmp_path):
    assert check(tmp_path, {}, 0) == ""


@pytest.mark.parametrize("file, header", [
    ("cli/report/threads.c", "agent/sampler/thread.h"),
    ("agent/api/zones.c", "symbolize/lua/names.h"),
    ("include/contract/session.h", "cli/other/thing.h"),
    ("inspect/luajit/table.c", "inspect/walk/stack.h"),
])
def test_an_arrow_that_is_not_allowed_fails(tmp_path, file, header):
    assert check(tmp_path, {file: [header]}, 1) == f"{file} may not include {header}\n"


@pytest.mark.parametrize("files, folders", [
    ({"cli/profile/load.c": ["cli/export/svg.h"], "cli/export/svg.c": ["cli/report/rows.h"]},
     {"cli/profile", "cli/export", "cli/report"}),
    ({"cli/report/a.c": ["cli/report/tree/b.h"], "cli/report/tree/b.c": ["cli/report/a.h"]},
     {"cli/report", "cli/report/tree"}),
    ({"cli/profile/deep/load.c": ["cli/report/rows.h"]}, {"cli/profile", "cli/report"}),
])
def test_a_circle_between_folders_fails(tmp_path, files, folders):
    heading, *listed = check(tmp_path, files, 1).splitlines()
    assert (heading, {line.strip() for line in listed}) == ("a circle between folders:", folders)


def test_only_a_processors_own_files_may_name_it(tmp_path):
    assert "may not name a processor" in check(tmp_path, {"agent/api/zones.c": ["agent/api/arch/x86_64/a.h"]}, 1)


def test_include_holds_only_headers(tmp_path):
    assert check(tmp_path, {"include/contract/ring.c": []}, 1) == "include/contract/ring.c is no header\n"
