"""A short run of the oracle, and proof that it catches a walker that is wrong."""

import shlex

import pytest
from harness.hosts import find_host
from oracle import HERE, LEAST_COVERAGE, SCENARIOS, coverage, describe_findings, run_scenario

# These are about traces, and teach nothing new without the JIT.
COMPILED_ONLY = {"compiler", "exits", "generated", "helpers", "inlined", "linked", "metatypes"}
ONE_ROUND = "scale=0.01"


def luajit(host):
    return shlex.quote(str(find_host(host)[0])) if host else "luajit"


def assert_within_bounds(*results):
    failed = [result for result in results if not result.is_within_bounds()]
    assert not failed, describe_findings(failed)


@pytest.mark.parametrize("host", [None, "luajit-nogc64", "luajit-openresty"])
def test_the_stack_is_right_at_every_instruction(host):
    results = [run_scenario(luajit(host), scenario, jit, ONE_ROUND) for scenario in SCENARIOS for jit in (False, True)
               if jit or scenario not in COMPILED_ONLY]
    assert_within_bounds(*results)
    stepped = coverage(results)
    assert sum(stepped.values()) >= LEAST_COVERAGE * len(stepped)


@pytest.mark.parametrize("host", [None, "luajit-nogc64"])
def test_no_walk_faults_on_a_heap_that_unmaps_all_that_is_freed(host):
    assert_within_bounds(*(run_scenario(luajit(host), scenario, jit, ONE_ROUND, "fence")
                           for scenario in ("collector", "reallocation", "turnover") for jit in (False, True)))


@pytest.mark.parametrize("host", [None, "luajit-nogc64"])
def test_a_frame_that_the_compiler_takes_apart_is_unknown_but_never_wrong(host):
    result = run_scenario(luajit(host), str(HERE / "gaps" / "concatenation.lua"), True)
    assert result.counts["wrong"] == 0
    assert result.states["record"]["unknown"] > 0


@pytest.mark.parametrize("host", [None, "luajit-nogc64"])
def test_the_stack_is_right_with_what_is_known_from_outside(host):
    assert_within_bounds(*(run_scenario(luajit(host), scenario, True, ONE_ROUND, "outside")
                           for scenario in ("inlined", "builtins", "coroutines")))


def test_the_fence_catches_a_reader_that_trusts_the_heap():
    with pytest.raises(RuntimeError, match="status -11"):
        run_scenario("luajit", "reallocation", False, ONE_ROUND, "fence", "mutation=trust-heap")


@pytest.mark.parametrize("scenario", ["inlined", "linked", "generated", "metatypes"])
@pytest.mark.parametrize("options", [[], ["whole_traces"], ["without_code_offsets"]])
def test_inlined_functions_and_their_lines_are_found_in_traces(scenario, options):
    result = run_scenario("luajit", scenario, True, *options)
    assert_within_bounds(result)
    in_traces = result.states["trace"]
    assert result.marks > 1000
    assert in_traces["caller"] < 0.05 * in_traces["right"]


# The first two look a missing key up twice. In the loops of the others, a load takes the value of a dead store.
@pytest.mark.parametrize("seed", ["8", "10", "15", "30"])
def test_what_the_optimizer_has_left_out_leads_to_no_wrong_line(seed, monkeypatch):
    monkeypatch.setenv("ORACLE_SEED", seed)
    assert_within_bounds(*(run_scenario("luajit", "generated", True, ONE_ROUND) for _ in range(3)))


def test_a_trace_too_large_for_the_ring_says_less_but_nothing_false():
    whole, short = (run_scenario("luajit", "inlined", True, f"ring_size={size}") for size in (0, 4096))
    assert short.counts["caller"] > 5 * whole.counts["caller"]
    assert_within_bounds(short)


@pytest.mark.parametrize("mutation, scenario, jit, state", [
    ("trust-base", "calls", False, "interpreter"),
    ("drop-leaf", "calls", False, "interpreter"),
    ("drop-leaf", "native", False, "c"),
    ("drop-leaf", "inlined", True, "trace"),
    ("drop-inlined", "inlined", True, "trace"),
    ("line-off", "calls", False, "interpreter"),
    ("line-off", "inlined", True, "trace"),
    ("drop-native", "native", False, "c"),
])
def test_the_oracle_catches_a_faulty_walker(mutation, scenario, jit, state):
    result = run_scenario("luajit", scenario, jit, ONE_ROUND, f"mutation={mutation}")
    counts = result.states[state]
    assert counts["wrong"] > 0.002 * sum(counts.values())
    assert not result.is_within_bounds()
