"""Whether two rows did the same work, and what is declared to differ between them."""

from __future__ import annotations

import math

from ..plan.model import BackendConfig
from ..results.model import Row


def unfair_because(row: Row, arm: BackendConfig, other: Row, other_arm: BackendConfig) -> str | None:
    """Why no ratio between these rows is fair, as a sentence, or None."""
    if other.status != "ok":
        return f"No ratio, since {other.backend} is {other.status}."
    causes = other_work(row, other, other.backend)
    for each, planned in ((row, arm.threads), (other, other_arm.threads)):
        if each.threads != planned and row.threads != other.threads:
            causes.append(f"{each.backend} changed torch's threads from {planned} to {each.threads}")
    if len(row.rounds) != len(other.rounds):
        causes.append(f"its rounds are not paired with those of {other.backend}")
    return f"No ratio, since {'; '.join(causes)}." if causes else None


def other_work(row: Row, other: Row, other_name: str) -> list[str]:
    causes = [f"it was given other inputs than {other_name}"] * (row.inputs_hash != other.inputs_hash)
    for name in sorted(row.counters.keys() & other.counters.keys()):
        if not math.isclose(row.counters[name], other.counters[name]):
            causes.append(f"it did {row.counters[name]:g} {name} a step and {other_name} {other.counters[name]:g}")
    return causes


def declared_differences(row: Row, arm: BackendConfig, other: Row, other_arm: BackendConfig) -> list[str]:
    """What a ratio between these rows includes, besides the backends themselves."""
    own, theirs = _settings(row, arm), _settings(other, other_arm)
    shared = [name for name in own if name in theirs and own[name] != theirs[name]]
    differences = [f"{name} {own[name]} against {theirs[name]}" for name in shared]
    for name in sorted(arm.env.keys() | other_arm.env.keys()):
        if arm.env.get(name) != other_arm.env.get(name):
            differences.append(
                f"{name} {arm.env.get(name, 'as inherited')} against {other_arm.env.get(name, 'as inherited')}"
            )
    return differences


def _settings(row: Row, arm: BackendConfig) -> dict[str, object]:
    versions = {name: version for name, version in row.versions.items() if name != "numpy"}
    common = {"device": arm.device, "precision": row.precision, "threads": arm.threads}
    return {**common, **arm.options, **row.numeric_flags, **versions}
