"""Searches for the largest size whose worst batch fits in a memory budget.

A size is a batch size or a number of frames. The search runs small sizes first, predicts the largest one from a
straight line through two trials, and runs that one to confirm it.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass

from .sizing import ByBatchSize

# While the answer is far away, each trial is this many times as large as the one before.
_GROWTH = 4
_MOST_TRIALS = 20
# Memory cannot be measured more finely than this fraction, so a size that gains less is not worth a trial.
_RESOLUTION = 0.01
# If the line says that the next size misses the budget by less than this fraction, that size is tried anyway.
_DOUBT = 0.03


@dataclass(frozen=True)
class Trial:
    size: int
    cells: int
    #: The memory that it needed, or None if this machine ran out of memory.
    bytes: int | None
    seconds: float


@dataclass(frozen=True)
class Found:
    #: The largest trial that ran within the budget.
    confirmed: Trial | None
    #: A larger size that should fit, but that could not be run.
    estimate: int | None
    #: Why `estimate` could not be run.
    obstacle: str | None
    trials: list[Trial]


def search(sizing: ByBatchSize, run: Callable[[int], Trial], budget: int, free_bytes: float, longest_s: float) -> Found:
    trials = [run(sizing.least)]
    while fitting := [each for each in trials if each.bytes is not None and each.bytes <= budget]:
        line = _Line(sizing, max(fitting, key=lambda each: each.size), trials)
        best, predicted = line.best, line.largest(budget)
        wanted = max(predicted, min(line.largest(budget * (1 + _DOUBT)), best.size + 1))
        if len(trials) == 1:  # A line through one trial and the origin is too steep, so try a second size anyway.
            wanted = max(wanted, min(2 * best.size, sizing.most))
        gains_little = wanted <= best.size * (1 + _RESOLUTION)
        reaches_whole_corpus = best.size < wanted == sizing.most
        if gains_little and not reaches_whole_corpus:
            return Found(best, None, None, trials)
        # The largest size that may be run next, for each reason that limits it.
        limits = {
            "this machine lacks the memory": min(line.largest(free_bytes), line.halfway_to_out_of_memory()),
            "it would take longer than --longest-step": int(best.size * longest_s / best.seconds),
            "the trials did not settle": wanted if len(trials) < _MOST_TRIALS else 0,
        }
        obstacle = min(limits, key=limits.__getitem__)
        size = limits[obstacle]
        if size < min(wanted, 2 * best.size):
            if predicted > best.size:
                return Found(best, predicted, obstacle, trials)
            return Found(best, None, None, trials)
        # Approach a distant size in steps, so that the final line goes through trials near the answer.
        is_far = size > best.size * _GROWTH**2 or len(trials) == 1
        trials.append(run(min(size, best.size * _GROWTH) if is_far else size))
    return Found(None, None, None, trials)


class _Line:
    """Memory as a linear function of padded cells, through the best trial and its nearest neighbour."""

    def __init__(self, sizing: ByBatchSize, best: Trial, trials: list[Trial]) -> None:
        self._sizing, self.best = sizing, best
        self._above = [each for each in trials if each.size > best.size]
        over = [each for each in trials if each.bytes and each.cells > best.cells]
        below = [each for each in trials if each.bytes and each.cells < 0.8 * best.cells]
        other = min(over or below, key=lambda each: abs(each.cells - best.cells), default=None)
        slope = 0.0
        if other is not None:
            slope = ((other.bytes or 0) - (best.bytes or 0)) / (other.cells - best.cells)
        # If noise hides the slope, the line goes through the origin. That overestimates memory, which is safe.
        self._slope = slope if slope > 0 else (best.bytes or 1) / best.cells

    def largest(self, room: float) -> int:
        """The largest size that the line fits into `room` bytes. It stays below any size that went over the budget."""
        end = min((each.size for each in self._above if each.bytes), default=self._sizing.most + 1)
        cells = self.best.cells + (room - (self.best.bytes or 0)) / self._slope
        larger = range(self.best.size + 1, end)
        if not larger or self._sizing.worst_cells(larger[0]) > cells:
            return self.best.size
        if math.isinf(cells):
            return larger[-1]
        return self.best.size + bisect.bisect(larger, cells, key=self._sizing.worst_cells)

    def halfway_to_out_of_memory(self) -> int:
        """The size halfway between the best trial and the smallest one that this machine could not hold."""
        too_large = [each.size for each in self._above if each.bytes is None]
        return (self.best.size + min(too_large)) // 2 if too_large else self._sizing.most
