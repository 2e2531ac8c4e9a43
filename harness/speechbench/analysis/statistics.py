"""The statistics. The process is the independent sample: calls within one share its luck."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean, median, stdev

from ..results.model import Comparison, Verdict

CONFIDENCE = 0.95

Rounds = Sequence[Sequence[float]]


def process_medians(rounds: Rounds) -> list[float]:
    return [median(samples) for samples in rounds]


def step_time(rounds: Rounds) -> float:
    return median(process_medians(rounds))


def log_interval(values: Sequence[float]) -> tuple[float, float, float]:
    """The geometric mean of two or more values, and Student's t interval around it."""
    from scipy.special import stdtrit  # Slow to import, and a misspelt flag should be answered at once.

    logs = [math.log(value) for value in values]
    half_width = float(stdtrit(len(logs) - 1, (1 + CONFIDENCE) / 2)) * stdev(logs) / math.sqrt(len(logs))
    mean = fmean(logs)
    return math.exp(mean), math.exp(mean - half_width), math.exp(mean + half_width)


def compare_paired(baseline: Rounds, other: Rounds, margin: float) -> Comparison:
    """From the ratio within each round, where both backends met the same machine."""
    speedup, low, high = log_interval([a / b for a, b in zip(process_medians(baseline), process_medians(other))])
    return Comparison(speedup=speedup, low=low, high=high, verdict=verdict(low, high, margin))


def verdict(low: float, high: float, margin: float) -> Verdict:
    """The margin is symmetric in the ratio, so swapping two backends only swaps `faster` and `slower`."""
    upper, lower = 1 + margin, 1 / (1 + margin)
    if low > upper:
        return "faster"
    if high < lower:
        return "slower"
    return "equivalent" if lower <= low and high <= upper else "inconclusive"
