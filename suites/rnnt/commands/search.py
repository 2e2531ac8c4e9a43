"""The largest size whose worst batch fits: small trials, a line through the last two, and a run to confirm it."""

from __future__ import annotations

import bisect
from collections.abc import Callable
from dataclasses import dataclass

from .sizing import ByBatchSize

_GROWTH = 4
_MOST_TRIALS = 20
# Memory is not read more finely than this, so a size that is no further off is not worth a run.
_RESOLUTION = 0.01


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
    while True:
        fitting = [each for each in trials if each.bytes is not None and each.bytes <= budget]
        if not fitting:
            return Found(None, None, None, trials)
        best = max(fitting, key=lambda each: each.size)
        above = [each for each in trials if each.size > best.size]
        over = min((each.size for each in above if each.bytes), default=sizing.most + 1)
        starved = min((each.size for each in above if each.bytes is None), default=sizing.most + 1)
        slope = _slope(best, trials)

        def largest(room: float, below: int, best: Trial = best, slope: float = slope) -> int:
            cells = best.cells + (room - (best.bytes or 0)) / slope
            return best.size + bisect.bisect(range(best.size + 1, below), cells, key=sizing.worst_cells)

        wanted = largest(budget, over)
        if len(trials) == 1 and (best.bytes or 0) < budget:  # One point overrates the slope.
            wanted = max(wanted, min(best.size + sizing.least, sizing.most))
        if wanted <= best.size * (1 + _RESOLUTION) and not (wanted == sizing.most > best.size):
            return Found(best, None, None, trials)
        by_memory = min(largest(free_bytes, starved), (best.size + starved) // 2 if starved <= sizing.most else wanted)
        by_time = int(best.size * longest_s / best.seconds)
        runnable = min(wanted, by_memory, by_time)
        # A far step is taken in two, so that the line is drawn through sizes that are near the answer.
        size = min(runnable, best.size * _GROWTH) if runnable > best.size * _GROWTH**2 or len(trials) == 1 else runnable
        if (runnable < wanted and runnable < 2 * best.size) or len(trials) == _MOST_TRIALS:
            obstacle = "it would take longer than --longest-step" if by_time < min(wanted, by_memory + 1) else None
            obstacle = obstacle or (
                "this machine lacks the memory" if by_memory < wanted else "the trials did not settle"
            )
            return Found(best, wanted, obstacle, trials)
        trials.append(run(size))


def _slope(best: Trial, trials: list[Trial]) -> float:
    """Bytes a padded cell. Where noise hides it, the line goes through the origin, which is the safe side."""
    others = [each for each in trials if each.bytes and abs(each.cells - best.cells) > 0.2 * best.cells]
    over = [each for each in trials if each.bytes and each.cells > best.cells]
    other = min(over or others, key=lambda each: abs(each.cells - best.cells), default=None)
    slope = ((other.bytes or 0) - (best.bytes or 0)) / (other.cells - best.cells) if other else 0.0
    return slope if slope > 0 else (best.bytes or 1) / best.cells
