"""The record of a worker's checks, which goes to the parent with every reply."""

from __future__ import annotations

import math
from typing import Any

from ...failure import Failure


def worse(one: tuple[float, float] | None, other: tuple[float, float]) -> tuple[float, float]:
    """Of two pairs of an error and its tolerance: the one beyond its tolerance, else the larger error."""
    return max(one or other, other, key=lambda pair: (pair[0] > pair[1], pair[0]))


class CheckLog:
    """The checks of one worker, by name."""

    def __init__(self) -> None:
        self._checks: dict[str, dict[str, Any]] = {}
        self._worst: tuple[float, float] | None = None

    def passed(self, name: str, detail: str) -> None:
        self._checks[name] = {"name": name, "passed": True, "detail": detail}

    def failed(self, name: str, status: str, reason: str) -> Failure:
        self._checks[name] = {"name": name, "passed": False, "detail": reason}
        return Failure(status, reason)

    def note_error(self, error: float, tolerance: float) -> None:
        self._worst = worse(self._worst, (error, tolerance))

    def summary(self) -> dict[str, Any]:
        finite = self._worst is not None and math.isfinite(self._worst[0])
        return {"checks": list(self._checks.values()), "worst": self._worst if finite else None}
