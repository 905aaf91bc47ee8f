#!/usr/bin/env python3
"""Single-step LuaJIT, walk its stack at every instruction, and compare with the truth. See docs/accuracy.md.

    tests/oracle/oracle.py                       a short run of every scenario, with the JIT on and off
    tests/oracle/oracle.py --long                at least 20 million instructions
    tests/oracle/oracle.py calls errors --jit off --luajit path/to/luajit
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, Iterable, Iterator, Sequence

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("LJPROF_BUILD", HERE.parents[1] / "build")).resolve()
SCENARIOS = sorted(path.stem for path in (HERE / "scenarios").glob("*.lua"))
VERDICTS = ("right", "caller", "unknown", "wrong")
MUTATIONS = ("trust-base", "drop-leaf", "drop-inlined", "line-off", "drop-native", "trust-heap")
MAX_UNKNOWN, MAX_UNKNOWN_IN_ALL, LEAST_COVERAGE = 0.001, 0.0001, 0.9
LONG_SCALES, LONG_STEPS = {False: 3, True: 6}, 20_000_000


@dataclass
class Result:
    name: str
    version: str
    marks: int
    states: dict[str, dict[str, int]]
    findings: list[dict[str, Any]]
    interpreter: list[tuple[str, bool]]

    @property
    def counts(self) -> Counter[str]:
        return sum((Counter(counts) for counts in self.states.values()), Counter[str]())

    def share(self, verdict: str) -> float:
        return self.counts[verdict] / self.counts.total()

    def is_within_bounds(self) -> bool:
        return not self.counts["wrong"] and self.share("unknown") <= MAX_UNKNOWN


def run_scenario(luajit: str, scenario: str, jit: bool, *options: str) -> Result:
    """`luajit` is a command line, `scenario` is a name or a path, and the options are those of run.lua."""
    path = Path(scenario) if scenario.endswith(".lua") else HERE / "scenarios" / f"{scenario}.lua"
    name = f"{path.stem}, JIT {'on' if jit else 'off'}"
    command = [*shlex.split(luajit), str(HERE / "run.lua"), str(path), *(["jit"] if jit else []), *options]
    environment = dict(os.environ, LUA_CPATH=f"{BUILD}/tests/oracle/?.so")
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{name}: {luajit} ended with status {done.returncode}")
    return Result(name, **json.loads(done.stdout))


def coverage(results: Iterable[Result]) -> dict[str, bool]:
    """For each instruction of the interpreter, whether any run stepped it."""
    stepped: dict[str, bool] = defaultdict(bool)
    for result in results:
        for address, was_stepped in result.interpreter:
            stepped[address] |= was_stepped
    return stepped


def shorten(addresses: Iterable[str]) -> Iterator[str]:
    """Names each module or trace once, before its first offset."""
    for place, group in groupby(sorted(addresses), key=lambda address: address.partition("+")[0]):
        first, *rest = group
        yield from (first, *(address[len(place):].split()[0] for address in rest))


def describe_findings(results: Iterable[Result], verdicts: Sequence[str] = ("wrong", "unknown")) -> str:
    """Every address that ever had one of the verdicts, grouped under the first example met there."""
    examples: dict[tuple[str, str, str], str] = {}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        for finding in (finding for finding in result.findings if finding["verdict"] in verdicts):
            address = finding["address"]
            truth = " ... ".join(dict.fromkeys([finding["first"], finding["last"]]))
            example = (f"{finding['verdict']} in {result.name} {finding['remark']}\n"
                       f"    got   {finding['got']}\n    truth {truth}")
            key = finding["verdict"], address, result.name if address.startswith("trace") else ""
            counts[examples.setdefault(key, example)][address] += finding["count"]
    return "\n".join(f"{example}\n    {addresses.total()} times at {' '.join(shorten(addresses))}"
                     for example, addresses in counts.items())


def print_table(title: str, rows: dict[str, Counter[str]]) -> None:
    print(f"\n{title:<28}" + "".join(f"{heading:>11}" for heading in ("steps", *VERDICTS)))
    for name, counts in rows.items():
        if counts.total():
            print(f"{name:<28}{counts.total():>11,}" + "".join(f"{counts[verdict]:>11,}" for verdict in VERDICTS))


def print_missed(stepped: dict[str, bool]) -> None:
    for was_stepped, run in groupby(stepped, key=stepped.__getitem__):
        addresses = list(run)
        if not was_stepped:
            print(f"never stepped: {len(addresses):>3} from {addresses[0]}")


def print_summary(results: list[Result], stepped: dict[str, bool]) -> None:
    by_state: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        for state, counts in result.states.items():
            by_state[state].update(counts)
    print(f"\n{results[0].version}")
    print_table("scenario", {result.name: result.counts for result in results})
    print_table("state", {**by_state, "all": sum(by_state.values(), Counter[str]())})
    print(f"\n{sum(result.marks for result in results):,} instructions in traces were marks, with one right answer")
    print(f"{sum(stepped.values()):,} of the interpreter's {len(stepped):,} instructions were stepped "
          f"({sum(stepped.values()) / len(stepped):.1%})")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", help=f"paths, or of: {', '.join(SCENARIOS)}")
    parser.add_argument("--luajit", default="luajit", help="the program to step, after an emulator if it needs one")
    parser.add_argument("--jit", choices=("on", "off", "both"), default="both")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rounds of each scenario")
    parser.add_argument("--long", action="store_true", help=f"step at least {LONG_STEPS:,} instructions")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="scenarios to run at once")
    parser.add_argument("--mutation", choices=MUTATIONS, help="put in a fault, which the oracle must catch")
    parser.add_argument("--without-code-offsets", action="store_true", help="as if snapshots did not have them")
    parser.add_argument("--whole-traces", action="store_true", help="analyse each trace at once, as a hot one is")
    parser.add_argument("--fence", action="store_true", help="unmap all that the VM frees")
    parser.add_argument("--outside", action="store_true", help="walk as the sampler from outside does")
    parser.add_argument("--callers", action="store_true", help="also list the addresses that fell to a caller")
    parser.add_argument("--missed", action="store_true", help="list the interpreter's code that was not stepped")
    parser.add_argument("--list-traces", action="store_true", help="list each trace as the model understood it")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    scales = LONG_SCALES if arguments.long else {False: arguments.scale, True: arguments.scale}
    options = [f"mutation={arguments.mutation or 'none'}",
               *(name for name in ("without_code_offsets", "whole_traces", "list_traces", "fence", "outside")
                 if getattr(arguments, name))]
    modes = {"on": [True], "off": [False], "both": [False, True]}[arguments.jit]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        runs = [pool.submit(run_scenario, arguments.luajit, scenario, jit, f"scale={scales[jit]}", *options)
                for scenario in arguments.scenarios or SCENARIOS for jit in modes]
    results = [run.result() for run in runs if not run.exception()]
    failures = [str(run.exception()) for run in runs if run.exception()]
    if results:
        stepped = coverage(results)
        print(describe_findings(results, VERDICTS[1:] if arguments.callers else VERDICTS[2:]))
        if arguments.missed:
            print_missed(stepped)
        print_summary(results, stepped)
        failures += [f"{result.name}: {result.share('wrong'):.4%} wrong, {result.share('unknown'):.4%} unknown"
                     for result in results if not result.is_within_bounds()]
        if not arguments.scenarios and len(modes) == 2 and sum(stepped.values()) < LEAST_COVERAGE * len(stepped):
            failures.append("too little of the interpreter was stepped")
        counts = sum((result.counts for result in results), Counter[str]())
        if not arguments.scenarios and counts["unknown"] > MAX_UNKNOWN_IN_ALL * counts.total():
            failures.append(f"in all, {counts['unknown']:,} steps were unknown")
        if arguments.long and counts.total() < LONG_STEPS:
            failures.append(f"fewer than {LONG_STEPS:,} instructions were stepped")
    for failure in failures:
        print(f"FAILED {failure}", file=sys.stderr)
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
