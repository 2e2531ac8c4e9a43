"""The protocol, as the backends themselves see it."""

import itertools
import random
from collections import Counter

import pytest

from speechbench.results.model import Footprint
from speechbench.run import pacing
from support.command import BRIEF, PLANTED, SMOKE, flags, speechbench, whole_run
from support.planning import results_with

GIB = 2**30


def recorded_run(folder, *arguments, env=None, command=speechbench):
    log = folder / "calls.log"
    backends = flags("--backend", [f"{name}={PLANTED}/recording.py" for name in "ab"])
    options = flags("--option", ["a.name=a", "b.name=b", "b.sleep=0.03"])
    env = {"CALL_LOG": str(log), **(env or {})}
    run = command(*SMOKE, *backends, *options, *arguments, out=folder / "out", env=env)
    return run, [line.split() for line in log.read_text().splitlines()]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return recorded_run(tmp_path_factory.mktemp("rounds"), "--rounds", 3, "--seconds", 0.4)


@pytest.mark.slow
def test_each_round_is_a_fresh_process_from_a_fresh_interpreter(tmp_path):
    run, calls = recorded_run(tmp_path, *BRIEF, "--rounds", 3, command=whole_run)
    assert run.code == 0
    for name in "ab":
        processes = {(pid, parent) for who, pid, parent, *_ in calls if who == name}
        assert (len({pid for pid, _ in processes}), len({parent for _, parent in processes})) == (1 + 3, 3)
        assert len(run.rows[name]["rounds"]) == 3


def test_workers_take_turns_and_never_overlap(recorded):
    _, calls = recorded
    spans = sorted((float(start), float(end), pid) for _, pid, _, _, start, end in calls)
    assert all(earlier[1] <= later[0] for earlier, later in zip(spans, spans[1:]))
    stretches = Counter(pid for pid, _ in itertools.groupby(pid for _, _, pid in spans))
    assert sorted(count > 2 for count in stretches.values()) == [False] * 2 + [True] * 6


def test_a_planted_slowdown_shows_in_the_ratio_and_in_its_stage(recorded):
    run, _ = recorded
    assert run.rows["b"]["vs_baseline"]["speedup"] < 1
    assert run.rows["b"]["stages"]["loss"] >= 0.03
    assert "sleep 0.03 against 0.0" in run.rows["b"]["differences"]


@pytest.mark.slow
def test_workers_can_be_spawned_where_fork_is_unsafe(tmp_path):
    run, _ = recorded_run(tmp_path, "--rounds", 1, env={"SPEECHBENCH_START_METHOD": "spawn"})
    assert [row["status"] for row in run.rows.values()] == ["ok", "ok"]


def test_workers_that_do_not_fit_together_run_back_to_back_and_say_so(tmp_path, monkeypatch):
    monkeypatch.setattr(pacing, "_USABLE_SHARE_OF_MEMORY", 1e-6)
    run = speechbench(*SMOKE, *BRIEF, "--backend", "a=torch", "--backend", "b=torch", out=tmp_path)
    assert run.code == 0
    assert [row["back_to_back_rounds"] for row in run.rows.values()] == [1, 1]
    assert any("back to back" in warning for warning in run.document["warnings"])


def test_every_backend_has_the_same_mean_place_in_the_order():
    order = pacing.turn_order("abcd", 6, random.Random(0))
    assert len({sum(place for place, each in enumerate(order) if each == name) for name in "abcd"}) == 1
    assert Counter(order) == dict.fromkeys("abcd", 6)
    assert len({tuple(pacing.turn_order("abcd", 2, random.Random(seed))) for seed in range(20)}) > 5


def test_only_one_worker_peaks_in_host_memory_but_all_do_on_a_device():
    rows = results_with({"a": 1, "b": 1}).results
    for row in rows:
        row.footprint = Footprint(resting_bytes=GIB, peak_bytes=7 * GIB)
    assert pacing.fit_together(rows, 10 * GIB)
    assert not pacing.fit_together(rows, 8 * GIB)
    for row in rows:
        row.footprint = Footprint(resting_bytes=1, peak_bytes=1, device_peak_bytes=7 * GIB, device_free_bytes=10 * GIB)
    assert not pacing.fit_together(rows, 10 * GIB)
