"""One case of `speechbench.compare`: its inspection, its rounds of turns, and its rows."""

from __future__ import annotations

import contextlib
import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..analysis.statistics import quantile_metrics
from ..contract.accuracy import relative_errors
from ..contract.backend import Arrays
from ..contract.errors import Mismatch
from ..failure import classify
from ..plan.model import Plan
from ..results.environment import watching
from ..results.model import Check, Conditions, Row
from ..run import pacing, rows
from .handler import FunctionArm, nothing

# Without a tolerance, a smaller difference between two arms' answers is not worth a note.
_NOTABLE_ERROR = 1e-3
_ANSWER = "same answer as the baseline"


class FunctionCase:
    """`make_calls` makes the inputs anew for each round, so that a sweep never holds more than one case's."""

    def __init__(
        self, arms: Sequence[FunctionArm], own: Sequence[Row], make_calls: Callable[[], Sequence[Callable[[], Any]]]
    ) -> None:
        self._pairs, self._make_calls = list(zip(arms, own)), make_calls

    def inspect(self, plan: Plan, tolerance: float | None) -> None:
        baseline = self._pairs[0][0]
        with self._with_inputs() as live:
            for arm, row in live:
                with _declining([row]):
                    rows.update(row, arm.inspect(pacing.warm_up_window(plan.seconds), pacing.SLOW_STEP_S))
                    row.unsettled_rounds = plan.rounds * (not arm.is_settled)
                    if arm is not baseline:
                        _check_answer(row, arm.answers[0], baseline.answers, tolerance)
        for arm, _ in self._pairs:
            arm.answers.clear()

    def play_round(self, plan: Plan, conditions: Conditions) -> None:
        with self._with_inputs() as live, watching(conditions):
            turns = pacing.count_turns([row for _, row in live], plan.seconds, is_first_round=True) if live else 0
            samples: dict[str, list[float]] = {row.backend: [] for _, row in live}
            for arm, row in pacing.turn_order(live, turns, random.Random()):
                with _declining([row]):
                    samples[row.backend] += [] if row.finished else arm.turn(plan.seconds / turns)
            for _, row in live:
                row.rounds += [] if row.finished else [samples[row.backend]]

    def finish(self) -> None:
        for arm, row in self._pairs:
            if arm.compiled_while_timed and not row.finished:
                row.reason = "It compiled while timed, so that time includes the compiler's."
            elif not row.finished:
                row.status, row.reason = "ok", None
                row.metrics |= quantile_metrics(row.rounds)
            row.finished = True

    @contextlib.contextmanager
    def _with_inputs(self) -> Iterator[list[tuple[FunctionArm, Row]]]:
        """The arms that are still in the running."""
        if open_rows := [row for _, row in self._pairs if not row.finished]:
            with _declining(open_rows):
                for index, call in enumerate(self._make_calls()):
                    self._pairs[index][0].call = call
                del call
        yield [(arm, row) for arm, row in self._pairs if not row.finished]
        for arm, _ in self._pairs:
            arm.call = nothing


@contextlib.contextmanager
def _declining(own: Sequence[Row]) -> Iterator[None]:
    """A size that does not fit must not cost the rest of a sweep. Any other error is the user's to see."""
    try:
        yield
    except Exception as error:
        failure = classify(error, "a call")
        if failure.status not in ("oom", "unsupported"):
            raise
        for row in own:
            rows.update(row, {"status": failure.status, "reason": failure.reason, "finished": True})


def _check_answer(row: Row, answer: Arrays, baselines: Sequence[Arrays], tolerance: float | None) -> None:
    def distance(one: Arrays) -> tuple[float, str]:
        try:
            error, name = max((error, name) for name, error in relative_errors(one, baselines[0]).items())
        except Mismatch as mismatch:
            return math.inf, str(mismatch)
        return error, f"{name} is off by {error:.1e}"

    limit = _NOTABLE_ERROR if tolerance is None else tolerance
    if len(baselines) < 2 or not baselines[0]:
        row.notes.append("Its answer is unchecked: the baseline returned no numbers.")
    elif tolerance is None and distance(baselines[1])[0] > limit:
        row.notes.append("Its answer is unchecked: the baseline's own differs from call to call.")
    else:
        error, detail = distance(answer)
        row.error, row.tolerance = error if math.isfinite(error) else None, tolerance
        if tolerance is not None:
            row.checks.append(Check(name=_ANSWER, passed=error <= limit, detail=detail))
        if error > limit and tolerance is None:
            row.notes.append(f"Its answer is not the baseline's: {detail}.")
        elif error > limit:
            reason = f"Against the baseline, {detail}; {tolerance:.1e} is allowed."
            rows.update(row, {"status": "wrong", "reason": reason, "finished": True})
