"""Its guards. What it says of times is for `speechbench selftest` itself, on a quiet machine."""

from speechbench.plan.discovery import SELFTEST
from speechbench.plan.request import Request
from speechbench.results.storage import load_results
from speechbench.selftest.findings import PLANTED, judge_planted, plan_selftest
from support.command import speechbench
from support.planning import KnownMachine


def test_every_planted_fault_is_caught_by_its_guard_and_no_honest_twin(tmp_path):
    speechbench(*plan_selftest(Request(SELFTEST, device="cpu"), KnownMachine())[-1].command, out=tmp_path)
    rows = load_results(tmp_path).results
    checks = list(judge_planted(rows))
    assert len(checks) == len(PLANTED) + 1
    assert [check for check in checks if not check.passed] == []

    # Caught when inspected, before a warm-up could fill its queue.
    assert next(row for row in rows if row.backend == "stops-the-clock-early").footprint is None

    for row in rows:  # As if no guard had fired.
        row.status, row.rough_speedup = "ok", 1.0
    assert [check.name for check in judge_planted(rows) if check.passed] == [n for n in PLANTED if not PLANTED[n]]
