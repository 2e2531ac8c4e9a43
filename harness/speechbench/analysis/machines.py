"""One row on two machines. Is one stage slower on the other machine, or is everything slower?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..results.model import Ceiling, Environment, Row
from .explanation import stage_seconds

# Runs at different times can differ by this factor, even on one machine.
_ALIKE = 1.25
# A stage stands out if its ratio is this many times that of the rest, and it costs this share of the step.
_STANDS_OUT = 1.75
_NOTABLE_SHARE = 0.15
# A smaller share of the step is too short to have a ratio of its own.
_SMALLEST_REST = 0.02

Kind = Literal["alike", "faster", "stage", "machine", "beyond the ceilings", "no ceilings"]


@dataclass(frozen=True)
class Contrast:
    """Every ratio is their time divided by ours."""

    kind: Kind
    ratio: float
    #: The ratios that the two machines' ceilings predict, for a matrix product and for a copy.
    predicted: tuple[float, float] | None
    stages: dict[str, float]
    #: The stages that are much slower than the rest of the step.
    slow_stages: list[str]
    #: The ratio of the step without those stages.
    rest: float


def contrast(theirs: Row, there: Environment, ours: Row, here: Environment) -> Contrast:
    their_s, our_s = theirs.median_s or 0.0, ours.median_s or 0.0
    their_stages, our_stages = stage_seconds(theirs), stage_seconds(ours)
    stages = {name: seconds / our_stages[name] for name, seconds in their_stages.items() if our_stages.get(name, 0) > 0}
    ratio, predicted = their_s / our_s, None
    if (their_ceiling := _ceiling(theirs, there)) and (our_ceiling := _ceiling(ours, here)):
        predicted = (our_ceiling.flops / their_ceiling.flops, our_ceiling.bytes / their_ceiling.bytes)
    largest_expected = _ALIKE * max(predicted or (1.0,))

    def ratio_without(names: list[str]) -> float:
        their_rest_s = their_s - sum(their_stages[name] for name in names)
        our_rest_s = our_s - sum(our_stages[name] for name in names)
        return their_rest_s / our_rest_s if our_rest_s > _SMALLEST_REST * our_s else ratio

    slow_stages: list[str] = []
    for name in sorted(stages, key=lambda name: -stages[name])[:-1]:  # At least one stage remains as the rest.
        rest = ratio_without([*slow_stages, name])
        is_large = their_stages[name] - rest * our_stages[name] > _NOTABLE_SHARE * their_s
        if is_large and stages[name] > max(_STANDS_OUT * rest, largest_expected):
            slow_stages.append(name)
    kind: Kind
    if slow_stages:
        kind = "stage"
    elif ratio < _ALIKE:
        kind = "alike" if ratio > 1 / _ALIKE else "faster"
    elif predicted is None:
        kind = "no ceilings"
    else:
        kind = "machine" if ratio < largest_expected else "beyond the ceilings"
    return Contrast(kind, ratio, predicted, stages, slow_stages, ratio_without(slow_stages))


def _ceiling(row: Row, environment: Environment) -> Ceiling | None:
    """The ceiling for the row's device and threads, at the row's precision if there is one."""
    found = [each for each in environment.ceilings if (each.device, each.threads) == (row.device, row.threads)]
    return min(found, key=lambda each: each.dtype != row.precision, default=None)
