"""How a round is cut into turns, in which order, whether its workers fit together, and how long it will take."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import TypeVar

from ..results.model import Footprint, Row

Item = TypeVar("Item")

#: The first call is all the warm-up that a step this long gets.
SLOW_STEP_S = 1.0
# Turns this short put the same moment of a noisy machine into every backend's samples.
_SHORTEST_TURN_S = 0.05
_MOST_TURNS = 20
_LONGEST_WINDOW_S = 0.125
_USABLE_SHARE_OF_MEMORY = 0.85
# The last two are only used to estimate how long a run will take.
# The time to start, check and end a worker.
_WORKER_OVERHEAD_S = 0.2
# What is left of a compiler's cold start once its caches are filled.
_WARM_START_SHARE = 0.2


def sample_seconds(row: Row) -> float:
    """How long it takes to call the backend once on every batch."""
    return (row.staged_step_s or 0.0) * row.batches


def count_turns(rows: Sequence[Row], seconds: float, is_first_round: bool) -> int:
    """The count is even, so that each order is followed by its reverse. A single turn's reverse is the closing call."""
    fitting = seconds / max(_SHORTEST_TURN_S, *map(sample_seconds, rows))
    # A second turn comes back to the first call's inputs, which shows whether the backend remembers its answers.
    # The first round is enough for that: with a single turn, no timed call meets values that its process has seen.
    fewest = 2 if is_first_round else 1
    return max(fewest, min(_MOST_TURNS, 2 * round(fitting / 2)))


def warm_up_window(seconds: float) -> float:
    return min(seconds / 2, _LONGEST_WINDOW_S)


def turn_order(items: Sequence[Item], turns: int, generator: random.Random) -> list[Item]:
    """Random orders, each followed by its reverse, so that a drift in the machine's speed falls on all alike."""
    order: list[Item] = []
    for _ in range((turns + 1) // 2):
        shuffled = generator.sample(items, len(items))
        order += shuffled + shuffled[::-1]
    return order[: turns * len(items)]


def fit_together(rows: Sequence[Row], free_bytes: int) -> bool:
    """In main memory, only the worker whose turn it is reaches its peak. On a device, each allocator keeps its peak."""
    footprints: list[tuple[str | None, Footprint]] = [(row.device, row.footprint) for row in rows if row.footprint]
    resting = sum(each.resting_bytes for _, each in footprints)
    surge = max((each.peak_bytes - each.resting_bytes for _, each in footprints), default=0)
    if resting + surge > free_bytes * _USABLE_SHARE_OF_MEMORY:
        return False
    for device, own in footprints:
        needed = sum(each.device_peak_bytes for other, each in footprints if other == device)
        if own.device_free_bytes is not None and needed > own.device_free_bytes * _USABLE_SHARE_OF_MEMORY:
            return False
    return True


def estimate_round(rows: Sequence[Row], seconds: float, is_first_round: bool) -> float:
    """The seconds that one round of one case will take."""
    total, turns = 0.0, count_turns(rows, seconds, is_first_round)
    for row in rows:
        step, one_sample = row.staged_step_s or 0.0, sample_seconds(row)
        warm_up = 0.0 if step > SLOW_STEP_S else 2 * max(one_sample, warm_up_window(seconds))
        timed = max(seconds, turns * one_sample)
        start = ((row.load_s or 0.0) + (row.first_call_s or 0.0)) * (_WARM_START_SHARE if row.compilation else 1)
        total += _WORKER_OVERHEAD_S + start + warm_up + timed + step
    return total
