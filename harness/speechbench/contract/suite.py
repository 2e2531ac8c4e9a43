"""A suite as the planner sees it: no torch, no tensors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Case:
    """One piece of work, the same for every backend. All of it is JSON, and is stored in the plan."""

    name: str
    params: Mapping[str, Any]
    data: Mapping[str, Any] = field(default_factory=dict)


class Suite:
    """What a `speechbench.suites` entry point names. `package` holds the suite's suite.yaml."""

    def __init__(self, package: str) -> None:
        self.package = package

    def resolve(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """`Case.data` for these parameters: whatever they stand for, such as the contents of a file.

        It runs before any work starts, so this is the place to raise `UsageError`.
        """
        return {}

    def smaller(self, case: Case) -> Case | None:
        """A case to check in place of one whose float64 reference does not fit in memory."""
        return None
