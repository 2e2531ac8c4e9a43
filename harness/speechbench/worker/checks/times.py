"""The guards that compare times: work left until the outputs are read, and remembered answers."""

from __future__ import annotations

from typing import NamedTuple

from ...contract.backend import Arrays
from ...units import format_seconds
from ..inputs import ROTATION, UNSEEN
from ..loaded_backend import LoadedBackend
from ..timing import now

FINISHED = "finished when the clock stopped"
NOT_REMEMBERED = "as fast on unseen inputs"
# A real fault shows a gap in every trial. On a busy machine one step may take three times as long as the next, so an
# honest backend can show a gap too, even three times in a row. More trials then have to confirm it.
_UNBROKEN_TRIALS = 3
_CONFIRMING_TRIALS = 4
_SMALLEST_GAP_S = 1e-3
_SMALLEST_GAP_SHARE = 0.5


class Trial(NamedTuple):
    step_s: float
    #: How much longer the first read of the outputs took than a second one.
    late_s: float


def try_unseen(loaded: LoadedBackend, variant: int) -> tuple[Trial, Arrays]:
    call = loaded.call(loaded.prepare(0, variant), "a call on unseen values")
    start = now()
    answer = loaded.read(call.outputs)
    middle = now()
    loaded.read(call.outputs)
    return Trial(call.seconds, (middle - start) - (now() - middle)), answer


def guard_times(loaded: LoadedBackend, trial: Trial, seen_s: float | None) -> None:
    """`seen_s` is the step's time on values seen before, if any was timed. Raises `Failure` if a guard fires."""
    repeated_s = seen_s or 0.0
    # For each trial, what its gap says of the backend, or None if it showed none.
    late: list[str | None] = []
    slower: list[str | None] = []
    for attempt in range(_UNBROKEN_TRIALS + _CONFIRMING_TRIALS):
        if attempt:
            # The two are timed next to each other, so that a busy spell on the machine slows both.
            loaded.inputs.placed(0, UNSEEN + attempt)
            repeated_s = loaded.call(loaded.prepare(0, ROTATION[0]), "a call on values seen before").seconds
            trial, _ = try_unseen(loaded, UNSEEN + attempt)
        times = f"{format_seconds(trial.step_s)} on new values, {format_seconds(repeated_s)} on values seen before"
        overrun = (
            f"Its work went on for {format_seconds(max(trial.late_s, 0))} after the clock had stopped at "
            f"{format_seconds(trial.step_s)}. Define synchronize() to wait for its queue."
        )
        is_slower = seen_s is not None and _is_gap(trial.step_s - repeated_s, repeated_s)
        late.append(overrun if _is_gap(trial.late_s, trial.step_s) else None)
        slower.append(f"It remembers answers: a step takes {times}." if is_slower else None)
        if not (_persisting(late) or _persisting(slower)):
            break
    for name, gaps in ((FINISHED, late), (NOT_REMEMBERED, slower)):
        if reason := _persisting(gaps):
            raise loaded.checks.failed(name, "invalid", reason)
    late_by = format_seconds(max(trial.late_s, 0))
    loaded.checks.passed(FINISHED, f"reading the outputs after the wait took {late_by} more than reading them again")
    if seen_s is not None:
        loaded.checks.passed(NOT_REMEMBERED, times)


def _persisting(gaps: list[str | None]) -> str | None:
    """The latest gap, if it persists. One confirming trial may miss, since noise can also hide a gap that is there."""
    shown = [gap for gap in gaps if gap]
    return shown[-1] if all(gaps[:_UNBROKEN_TRIALS]) and len(gaps) - len(shown) <= 1 else None


def _is_gap(gap_s: float, step_s: float) -> bool:
    return gap_s > max(_SMALLEST_GAP_S, step_s * _SMALLEST_GAP_SHARE)
