"""The same row on two machines: is everything slower on one, as its ceilings foretell, or one stage?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..results.model import Environment, Row
from .explanation import stage_seconds

# Runs at different times differ by this much, even on one machine.
_ALIKE = 1.25
_STANDS_OUT = 1.75
_NOTABLE_SHARE = 0.15

Kind = Literal["alike", "faster", "stage", "machine", "beyond the ceilings", "no ceilings"]


@dataclass(frozen=True)
class Contrast:
    """Every ratio is their time over ours."""

    kind: Kind
    ratio: float
    #: What the matrix product's and the copy's ceilings foretell.
    foretold: tuple[float, float] | None
    stages: dict[str, float]
    #: The stages that stand out, and the ratio of the rest of the step.
    culprits: list[str]
    rest: float


def contrast(theirs: Row, there: Environment, ours: Row, here: Environment) -> Contrast:
    their_s, our_s = theirs.median_s or 0.0, ours.median_s or 0.0
    their_stages, our_stages = stage_seconds(theirs), stage_seconds(ours)
    stages = {name: seconds / our_stages[name] for name, seconds in their_stages.items() if our_stages.get(name, 0) > 0}
    ceilings = _ceilings(theirs, there), _ceilings(ours, here)
    foretold = (
        (ceilings[1][0] / ceilings[0][0], ceilings[1][1] / ceilings[0][1]) if ceilings[0] and ceilings[1] else None
    )

    def rest_without(names: list[str]) -> float:
        left = our_s - sum(our_stages[name] for name in names)
        return (their_s - sum(their_stages[name] for name in names)) / left if left > 0.02 * our_s else their_s / our_s

    culprits: list[str] = []
    for name in sorted(stages, key=lambda name: -stages[name])[:-1]:
        rest = rest_without([*culprits, name])
        is_large = their_stages[name] - rest * our_stages[name] > _NOTABLE_SHARE * their_s
        if is_large and stages[name] > _STANDS_OUT * rest and stages[name] > _ALIKE * max(foretold or (1.0,)):
            culprits.append(name)
    ratio = their_s / our_s
    kind: Kind
    if culprits:
        kind = "stage"
    elif ratio < _ALIKE:
        kind = "alike" if ratio > 1 / _ALIKE else "faster"
    elif foretold is None:
        kind = "no ceilings"
    else:
        kind = "machine" if ratio < _ALIKE * max(foretold) else "beyond the ceilings"
    return Contrast(kind, ratio, foretold, stages, culprits, rest_without(culprits))


def _ceilings(row: Row, environment: Environment) -> tuple[float, float] | None:
    found = [each for each in environment.ceilings if (each.device, each.threads) == (row.device, row.threads)]
    found.sort(key=lambda each: each.dtype != row.precision)
    return (found[0].flops, found[0].bytes) if found else None
