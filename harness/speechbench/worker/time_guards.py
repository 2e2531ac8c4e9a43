"""The guards that compare times: work left until the outputs are read, and remembered answers."""

from __future__ import annotations

import time
from typing import NamedTuple

from ..contract.backend import Arrays
from ..units import format_seconds
from .feed import ROTATION, UNSEEN
from .ledger import Ledger
from .rig import Rig

FINISHED = "finished when the clock stopped"
NOT_REMEMBERED = "as fast on unseen inputs"
# Noise must not fire a guard: the gap has to pass both limits, on this many fresh inputs running.
_TRIALS = 3
_SMALLEST_GAP_S = 1e-3
_SMALLEST_GAP_SHARE = 0.5


class Trial(NamedTuple):
    step_s: float
    #: How much longer reading the outputs took straight after the wait than when idle.
    late_s: float


def try_unseen(rig: Rig, variant: int) -> tuple[Trial, Arrays]:
    call = rig.call(rig.prepare(0, variant), "a call on unseen values")
    start = time.perf_counter()
    answer = rig.read(call.outputs)
    middle = time.perf_counter()
    rig.read(call.outputs)
    return Trial(call.seconds, (middle - start) - (time.perf_counter() - middle)), answer


def guard_times(rig: Rig, trial: Trial, seen_s: float | None, ledger: Ledger) -> None:
    """`seen_s` is the step's time on values seen before, if any was timed. Raises `Failure` if a guard fires."""
    unfinished, remembered, repeated_s = True, seen_s is not None, seen_s or 0.0
    for attempt in range(_TRIALS):
        if attempt:
            # The two are timed next to each other, so that a busy spell on the machine slows both.
            rig.feed.placed(0, UNSEEN + attempt)
            repeated_s = rig.call(rig.prepare(0, ROTATION[0]), "a call on values seen before").seconds
            trial, _ = try_unseen(rig, UNSEEN + attempt)
        unfinished = unfinished and _is_gap(trial.late_s, trial.step_s)
        remembered = remembered and _is_gap(trial.step_s - repeated_s, repeated_s)
        if not (unfinished or remembered):
            break
    times = f"{format_seconds(trial.step_s)} on new values, {format_seconds(repeated_s)} on values seen before"
    if unfinished:
        raise ledger.failed(
            FINISHED,
            "invalid",
            f"Its work went on for {format_seconds(trial.late_s)} after the clock had stopped at "
            f"{format_seconds(trial.step_s)}. Define synchronize() to wait for its queue.",
        )
    if remembered:
        raise ledger.failed(NOT_REMEMBERED, "invalid", f"It remembers answers: a step takes {times}.")
    ledger.passed(FINISHED, f"a read after the wait took {format_seconds(max(trial.late_s, 0))} more than an idle one")
    if seen_s is not None:
        ledger.passed(NOT_REMEMBERED, times)


def _is_gap(gap_s: float, step_s: float) -> bool:
    return gap_s > max(_SMALLEST_GAP_S, step_s * _SMALLEST_GAP_SHARE)
