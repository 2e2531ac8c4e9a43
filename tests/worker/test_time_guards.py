"""The guards that compare times, given scripted times. tests/run/test_guards.py gives them real faults."""

from types import SimpleNamespace

import pytest

from speechbench.failure import Failure
from speechbench.worker.checks import times as time_guards
from speechbench.worker.checks.log import CheckLog
from speechbench.worker.checks.times import Trial, guard_times

STEP_S = 0.04
PLAIN = Trial(STEP_S, 0.0)
GAPS = {"remembers answers: a step takes 120 ms": Trial(0.12, 0.0), "went on for 120 ms": Trial(STEP_S, 0.12)}


def guard(script, gap, monkeypatch):
    """Runs the guards on trials that show the gap (x) or not (.), and returns how many were left."""
    trials = [gap if mark == "x" else PLAIN for mark in script]
    monkeypatch.setattr(time_guards, "try_unseen", lambda *_: (trials.pop(0), {}))
    loaded = SimpleNamespace(
        checks=CheckLog(),
        inputs=SimpleNamespace(placed=lambda *_: None),
        prepare=lambda *_: None,
        call=lambda *_: SimpleNamespace(seconds=STEP_S),
    )
    guard_times(loaded, trials.pop(0), STEP_S)
    return len(trials)


@pytest.mark.parametrize("gap", GAPS.values())
@pytest.mark.parametrize("script", [".", "xx.", "xxx..", "xxx.xx."])
def test_a_spell_of_noise_accuses_nobody_and_costs_no_further_call(script, gap, monkeypatch):
    assert guard(script + "x", gap, monkeypatch) == 1


@pytest.mark.parametrize("message", GAPS)
@pytest.mark.parametrize("script", ["xxxxxxx", "xxx.xxx", "xxxxxx."])
def test_a_gap_that_persists_is_found_and_quoted_though_noise_hides_it_once(script, message, monkeypatch):
    with pytest.raises(Failure, match=message):
        guard(script, GAPS[message], monkeypatch)
