"""The largest size whose worst batch fits: small trials, a line through the last two, and a run to confirm it."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass

from .sizing import ByBatchSize

_GROWTH = 4
_MOST_TRIALS = 20
# Memory is not read more finely than this, so a size that is no further off is not worth a run.
_RESOLUTION = 0.01
# The next size is tried, and not ruled out by the line, if that misses the budget by less than this.
_DOUBT = 0.03


@dataclass(frozen=True)
class Trial:
    size: int
    cells: int
    #: None if it ran out of this machine's memory.
    bytes: int | None
    seconds: float


@dataclass(frozen=True)
class Found:
    #: The largest that ran within the budget.
    confirmed: Trial | None
    #: A larger size that should fit, and why it was not run.
    estimate: int | None
    obstacle: str | None
    trials: list[Trial]


def search(sizing: ByBatchSize, run: Callable[[int], Trial], budget: int, free_bytes: float, longest_s: float) -> Found:
    trials = [run(sizing.least)]
    while fitting := [each for each in trials if each.bytes is not None and each.bytes <= budget]:
        line = _Line(sizing, max(fitting, key=lambda each: each.size), trials)
        best, predicted = line.best, line.largest(budget)
        wanted = max(predicted, min(line.largest(budget * (1 + _DOUBT)), best.size + 1))
        if len(trials) == 1:  # One point overrates the slope.
            wanted = max(wanted, min(2 * best.size, sizing.most))
        if wanted <= best.size * (1 + _RESOLUTION) and not wanted == sizing.most > best.size:
            return Found(best, None, None, trials)
        limits = {
            "this machine lacks the memory": min(line.largest(free_bytes), line.halfway_to_starvation()),
            "it would take longer than --longest-step": int(best.size * longest_s / best.seconds),
            "the trials did not settle": wanted if len(trials) < _MOST_TRIALS else 0,
        }
        obstacle = min(limits, key=limits.__getitem__)
        size = limits[obstacle]
        if size < min(wanted, 2 * best.size):
            return (
                Found(best, predicted, obstacle, trials) if predicted > best.size else Found(best, None, None, trials)
            )
        # A far step is taken in parts, so that the line is drawn through sizes that are near the answer.
        is_far = size > best.size * _GROWTH**2 or len(trials) == 1
        trials.append(run(min(size, best.size * _GROWTH) if is_far else size))
    return Found(None, None, None, trials)


class _Line:
    """Memory by padded cells, through the best trial and its nearest neighbour."""

    def __init__(self, sizing: ByBatchSize, best: Trial, trials: list[Trial]) -> None:
        self._sizing, self.best = sizing, best
        self._above = [each for each in trials if each.size > best.size]
        over = [each for each in trials if each.bytes and each.cells > best.cells]
        below = [each for each in trials if each.bytes and each.cells < 0.8 * best.cells]
        other = min(over or below, key=lambda each: abs(each.cells - best.cells), default=None)
        slope = ((other.bytes or 0) - (best.bytes or 0)) / (other.cells - best.cells) if other else 0.0
        # Where noise hides the slope, the line goes through the origin, which is the safe side.
        self._slope = slope if slope > 0 else (best.bytes or 1) / best.cells

    def largest(self, room: float) -> int:
        """Below any size that was seen to pass the budget."""
        end = min((each.size for each in self._above if each.bytes), default=self._sizing.most + 1)
        cells = self.best.cells + (room - (self.best.bytes or 0)) / self._slope
        larger = range(self.best.size + 1, end)
        if not larger or self._sizing.worst_cells(larger[0]) > cells:
            return self.best.size
        if math.isinf(cells):
            return larger[-1]
        return self.best.size + bisect.bisect(larger, cells, key=self._sizing.worst_cells)

    def halfway_to_starvation(self) -> int:
        starved = [each.size for each in self._above if each.bytes is None]
        return (self.best.size + min(starved)) // 2 if starved else self._sizing.most
