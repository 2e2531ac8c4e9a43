"""The statistics. The process is the independent sample: calls within one share its luck."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, quantiles, stdev

from ..results.model import Comparison, Verdict

CONFIDENCE = 0.95

Rounds = Sequence[Sequence[float]]


def process_medians(rounds: Rounds) -> list[float]:
    return [median(samples) for samples in rounds]


def step_time(rounds: Rounds) -> float:
    return median(process_medians(rounds))


def quantile_metrics(rounds: Rounds) -> dict[str, float]:
    """Of all samples. They show the spread of calls, and are no interval of the median."""
    samples = [sample for each in rounds for sample in each]
    fifths = quantiles(samples, n=5, method="inclusive") if len(samples) > 1 else samples
    return {"quantile_20_s": fifths[0], "quantile_80_s": fifths[-1]}


@dataclass(frozen=True)
class Estimate:
    """A mean of logarithms, for Student's t."""

    mean: float
    standard_error: float
    degrees_of_freedom: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Estimate:
        """From two or more."""
        logs = [math.log(value) for value in values]
        return cls(fmean(logs), stdev(logs) / math.sqrt(len(logs)), len(logs) - 1)

    def quantile(self, probability: float) -> float:
        from scipy.special import stdtrit  # Slow to import, and a misspelt flag should be answered at once.

        return math.exp(self.mean + float(stdtrit(self.degrees_of_freedom, probability)) * self.standard_error)

    def interval(self) -> tuple[float, float, float]:
        """The geometric mean, and the bounds around it."""
        return math.exp(self.mean), self.quantile((1 - CONFIDENCE) / 2), self.quantile((1 + CONFIDENCE) / 2)

    def as_comparison(self, margin: float) -> Comparison:
        speedup, low, high = self.interval()
        return Comparison(speedup=speedup, low=low, high=high, verdict=verdict(low, high, margin))


def log_interval(values: Sequence[float]) -> tuple[float, float, float]:
    return Estimate.of(values).interval()


def paired_speedup(baseline: Rounds, other: Rounds) -> Estimate:
    """From the ratio within each round, where both backends met the same machine."""
    return Estimate.of([a / b for a, b in zip(process_medians(baseline), process_medians(other))])


def unpaired_speedup(baseline: Rounds, other: Rounds) -> Estimate:
    """Welch's, for two runs. It cannot see what differed between the runs as a whole."""
    sides = [Estimate.of(process_medians(rounds)) for rounds in (baseline, other)]
    variance = sum(side.standard_error**2 for side in sides)
    spread = sum(side.standard_error**4 / side.degrees_of_freedom for side in sides)
    return Estimate(sides[0].mean - sides[1].mean, math.sqrt(variance), variance**2 / spread if spread else 1)


def compare_paired(baseline: Rounds, other: Rounds, margin: float) -> Comparison:
    return paired_speedup(baseline, other).as_comparison(margin)


def verdict(low: float, high: float, margin: float) -> Verdict:
    """The margin is symmetric in the ratio, so swapping two backends only swaps `faster` and `slower`."""
    upper, lower = 1 + margin, 1 / (1 + margin)
    if low > upper:
        return "faster"
    if high < lower:
        return "slower"
    return "equivalent" if lower <= low and high <= upper else "inconclusive"
