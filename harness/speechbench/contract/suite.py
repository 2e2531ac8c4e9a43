"""A suite as the planner sees it: no torch, no tensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Case:
    """One piece of work, the same for every backend. All of it is JSON, and is stored in the plan.

    Keys of `data` that start with an underscore are not stored. They are for local paths and transcripts.
    """

    name: str
    params: Mapping[str, Any]
    data: Mapping[str, Any] = field(default_factory=dict)


def stored_data(data: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if not key.startswith("_")}


@dataclass(frozen=True)
class Account:
    """What a suite makes of one backend's outputs."""

    metrics: Mapping[str, float] = field(default_factory=dict)
    #: What the backend chose to produce, such as tokens. Each is also reported as a rate, and never withholds a ratio.
    output_counters: Mapping[str, float] = field(default_factory=dict)
    #: One step's "flops" or "bytes", where they depend on the outputs.
    work: Mapping[str, float] = field(default_factory=dict)
    #: Groups of the inputs, each with a `name`, its `share` of the step's time, its `counters` and its `metrics`.
    breakdown: Sequence[Mapping[str, Any]] = ()
    notes: Sequence[str] = ()
    #: Saved as JSON lines in a file of their own, so that results.json can be shared without them.
    outputs: Sequence[Mapping[str, Any]] = ()


class Suite:
    """What a `speechbench.suites` entry point names. `package` holds the suite's suite.yaml."""

    def __init__(self, package: str) -> None:
        self.package = package

    def resolve(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """`Case.data` for these parameters: whatever they stand for, such as the contents of a file.

        It runs before any work starts, so this is the place to raise `UsageError`.
        """
        return {}

    def recorded(self, params: Mapping[str, Any], data: Mapping[str, Any]) -> dict[str, Any] | None:
        """`Case.data` from what someone else's results.json stored, if that is enough without their files.

        `data` is foreign input. Without this, a replay resolves the parameters again.
        """
        return None

    def smaller(self, case: Case) -> Case | None:
        """A case to check in place of one whose float64 reference does not fit in memory."""
        return None

    def account(self, case: Case, record: Any, stages: Mapping[str, float]) -> Account:
        """From `Workload.record`. It runs in speechbench's own interpreter, and so may use any of its libraries."""
        return Account()
