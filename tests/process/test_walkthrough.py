"""The commands of docs/walkthrough.md still show what the page says."""

import re
import shlex
import shutil
import textwrap

from harness import ROOT

PAGE = (ROOT / "docs" / "walkthrough.md").read_text()
EXAMPLES = ROOT / "docs" / "examples"
ANSWER = r"^/api/v1/resource1 sent 56450000 bytes; worst mean response: 543\.9 ms$"

# What the text draws from each command. The page's output and the real one must both have it.
CLAIMS = {
    "record -o slow.data -- luajit slow.lua": [ANSWER, r"Next: ljprof report slow\.data$"],
    "report slow.data": [
        r"builtin +string\.match, under parse$",
        r"compiled +worst_stretch \(slow\.lua:46\)$",
        r"The loop at slow\.lua:38 is blacklisted, and stays interpreted: NYI: bytecode FNEW\."],
    "report --aborts slow.data": [
        r"Reason\n.* slow\.lua:19 +loop in parse +stitched +NYI: FastFunc string\.match",
        r"slow\.lua:38 +loop in tally +blacklisted +NYI: bytecode FNEW at line 39",
        r"(?s)\A(?!.*worst_stretch)"],
    "annotate tally slow.data": [r"^ +Total +Trace +Interp +Other +Line$", r"% +39 +local route = find_route\("],
    "report --traces slow.data": [
        r"#\d+ +slow\.lua:50 +loop +loop .* (9\d|100)%.*\n +worst_stretch \d+% \(line 50",
        r"\(\d+/stitch\) +slow\.lua:21 +stitch"],
    "annotate worst_stretch slow.data": [r"^ +\d+\.\d% +\d+\.\d% .* 50 +for i = last - WINDOW"],
    "record -o fast.data -- luajit fast.lua": [ANSWER],
    "diff -n 8 slow.data fast.data": [
        r"of CPU time: -\d", r"gone +string\.match$", r"new +string\.sub$", r"^ *-.* worst_stretch \(fast\.lua:43\)$"],
    "report --aborts fast.data": [r"^No loop or function that LuaJIT failed to compile"],
    "report --findings fast.data": [r"The garbage collector is busy; parse \(fast\.lua:16\)"],
}


def test_each_command_shows_what_the_page_says(ljprof):
    shutil.copytree(EXAMPLES, ljprof.folder, dirs_exist_ok=True)
    shown = dict(re.findall(r"^    \$ ljprof (.*)\n((?:(?!    \$)(?:    .*)?\n)*)", PAGE, re.M))
    assert list(shown) == list(CLAIMS)
    for command, claims in CLAIMS.items():
        # More samples than the page's, so that chance cannot hide a finding.
        result = ljprof.run(*shlex.split(command), env={"LJPROF_FREQUENCY": 10000})
        for output in (re.sub(r"(?m)^    ", "", shown[command]), result.stdout + result.stderr):
            assert [claim for claim in claims if not re.search(claim, output, re.M)] == [], output


def test_each_mended_piece_is_in_the_fast_program_only():
    pieces = re.findall(r"```lua\n(.*?)```", PAGE, re.S)
    assert len(pieces) == 3
    for piece in pieces:
        assert textwrap.indent(piece, "    ") in (EXAMPLES / "fast.lua").read_text()
        assert textwrap.indent(piece, "    ") not in (EXAMPLES / "slow.lua").read_text()
