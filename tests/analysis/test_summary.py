import pytest

from speechbench.analysis.summary import failures, summarised
from speechbench.results.model import Compilation, Conditions, Part
from support.planning import results_with


def test_the_speedup_is_the_baselines_time_over_the_rows():
    base, fast, same = results_with({"base": 2.0, "fast": 0.5, "same": 2.0}).results
    assert base.vs_baseline is None
    assert (fast.vs_baseline.speedup, fast.vs_baseline.verdict) == (pytest.approx(4, rel=0.01), "faster")
    assert same.vs_baseline.verdict == "equivalent"


def test_summarising_changes_nothing_that_it_is_given_and_gives_the_same_twice():
    results = results_with({"base": 2.0, "fast": 0.5})
    row = results.results[1]
    row.rounds = [[0.25]] * len(row.rounds)
    row.compilation, row.breakdown = Compilation(), [Part(name="short", share=0.5, counters={"frames": 10})]
    results.environment.on_battery = True
    before = results.model_dump()
    once = summarised(results)
    assert results.model_dump() == before
    assert (once.results[1].median_s, once.results[1].compilation.break_even_steps) == (0.25, 0)
    assert (once.results[1].breakdown[0].metrics, len(once.warnings)) == ({"frames_per_second": 80}, 1)
    assert summarised(once) == once


def test_a_validation_has_nothing_to_summarise_and_keeps_its_warnings():
    results = results_with({"a": 1.0})
    results.plan.kind, results.results[0].rounds, results.warnings = "validation", [], ["No golden values."]
    assert summarised(results) == results


def test_one_round_gives_a_time_but_no_verdict():
    row = results_with({"base": 2.0, "fast": 0.5}, rounds=1).results[1]
    assert (row.median_s, row.vs_baseline, row.rough_speedup) == (0.5, None, 4)


@pytest.mark.parametrize(
    ("field", "value", "named"),
    [("inputs_hash", "other", "other inputs"), ("counters", {"frames": 50.0}, "50 frames"), ("threads", 8, "threads")],
)
def test_different_work_gets_no_ratio_and_is_named(field, value, named):
    results = results_with({"base": 2.0, "fast": 0.5})
    setattr(results.results[1], field, value)
    results = summarised(results)
    assert results.results[1].vs_baseline is None
    assert named in results.results[1].no_ratio


def test_a_row_that_fails_later_loses_its_figures_and_keeps_its_samples():
    results = results_with({"base": 2.0, "fast": 0.5})
    results.results[1].status = "wrong"
    row = summarised(results).results[1]
    assert (row.median_s, row.vs_baseline, row.metrics) == (None, None, {})
    assert row.rounds


@pytest.mark.parametrize(
    ("statuses", "named", "fails"),
    [
        *((["ok", status], False, True) for status in ("wrong", "invalid", "crashed", "timeout")),
        *((["ok", status], True, False) for status in ("ok", "oom", "unsupported")),
        (["ok", "unavailable"], False, False),
        (["ok", "unavailable"], True, True),
        (["oom", "unsupported"], False, True),
    ],
)
def test_what_fails_a_run(statuses, named, fails):
    results = results_with({"a": 1.0, "b": 1.0})
    for row, arm, status in zip(results.results, results.plan.backends, statuses):
        row.status, arm.named = status, named
    assert bool(failures(results)) == fails


@pytest.mark.parametrize(
    ("field", "value", "warning"),
    [
        ("cpu_quota", 1.0, "2 threads share 1 CPUs"),
        ("on_battery", True, "battery"),
        ("conditions", Conditions(timed_s=10, other_cpu_s=9), "Other processes"),
        ("conditions", Conditions(timed_s=10, steal_s=2), "hypervisor"),
        ("conditions", Conditions(timed_s=10, throttled_s=2), "quota"),
        ("conditions", Conditions(swapped_bytes=2**30), "swapped"),
    ],
)
def test_a_spoilt_machine_is_warned_of(field, value, warning):
    results = results_with({"a": 1.0})
    assert results.warnings == []
    setattr(results.environment, field, value)
    results = summarised(results)
    assert [warning in each for each in results.warnings] == [True]


def test_times_that_keep_falling_are_warned_of():
    results = results_with({"a": 1.0})
    results.results[0].rounds = [[2.0 - 0.1 * index for index in range(10)]] * 4
    results = summarised(results)
    assert "still falling" in results.warnings[0]
