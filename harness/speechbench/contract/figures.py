"""What a workload reports about one backend, and what it is given to work that out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .backend import Arrays


@dataclass(frozen=True)
class CheckedCall:
    """A backend's call on the first batch, after its answer has passed the checks."""

    inputs: Arrays
    answer: Arrays
    expected: Arrays
    #: The checker's errors by name, with those of `Checker.further_errors`.
    errors: Mapping[str, float]


@dataclass(frozen=True)
class Figures:
    """The workload's own numbers for a backend's row."""

    #: The "flops" or the "bytes" of one step, whichever limits its speed. They are counted analytically.
    work: Mapping[str, float] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    #: Any JSON, such as tokens. Unless it is None, `Suite.account` gets it in speechbench's own interpreter.
    record: Any = None
