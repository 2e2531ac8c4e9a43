"""The log of a worker's checks, which goes to the parent with every reply."""

from __future__ import annotations

import math

from ...failure import Failure
from ...protocol import AnswerError, CheckResult, Checks, Status


def worse(one: AnswerError | None, other: AnswerError) -> AnswerError:
    """The one that is beyond its tolerance. If both are or neither is, the larger."""

    def badness(each: AnswerError) -> tuple[bool, float]:
        return each.tolerance is not None and each.error > each.tolerance, each.error

    return max(one or other, other, key=badness)


class CheckLog:
    """It keeps the latest result of each check."""

    def __init__(self) -> None:
        self._results: dict[str, CheckResult] = {}
        self._worst: AnswerError | None = None

    def passed(self, name: str, detail: str) -> None:
        self._results[name] = CheckResult(name, True, detail)

    def failed(self, name: str, status: Status, reason: str) -> Failure:
        """Returns the exception for the caller to raise."""
        self._results[name] = CheckResult(name, False, reason)
        return Failure(status, reason)

    def note_error(self, error: float, tolerance: float | None) -> None:
        self._worst = worse(self._worst, AnswerError(error, tolerance))

    def summary(self) -> Checks:
        is_finite = self._worst is not None and math.isfinite(self._worst.error)
        return Checks(tuple(self._results.values()), self._worst if is_finite else None)
