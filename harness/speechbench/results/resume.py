"""Carrying a stopped run's rows over into its continuation."""

from __future__ import annotations

import shlex
from typing import Any

from ..contract.errors import UsageError
from ..plan.model import Plan
from .model import Environment, Results
from .storage import as_stored

# These may change between the parts of a run, since they do not change what is measured.
_FREE_IN_PLAN = ("command", "timeout_s", "memory_limit_bytes", "published")
_FREE_IN_ARM = ("source_sha256", "refusal", "remedy")


def resumed(earlier: Results, plan: Plan, environment: Environment) -> Results:
    """The earlier results under the present plan. Refuses to mix samples that are not of the same thing."""
    command = shlex.join(["speechbench", *earlier.plan.command])
    before, now = _identity(earlier.plan, earlier.environment), _identity(plan, environment)
    changed = [key for key in now if before.get(key, now[key]) != now[key]]
    if changed:
        raise UsageError(f"cannot resume: the earlier run differs in {', '.join(changed)}. It was: {command}")
    sampled = {row.backend for row in earlier.results if row.rounds}
    for old, new in zip(earlier.plan.backends, plan.backends):
        if old.source_sha256 != new.source_sha256 and new.label in sampled:
            raise UsageError(f"cannot resume: {new.source} has changed since its earlier rounds.")
    return earlier.model_copy(update={"plan": plan})


def _identity(plan: Plan, environment: Environment) -> dict[str, Any]:
    stored = {key: value for key, value in as_stored(plan).items() if key not in _FREE_IN_PLAN}
    stored["backends"] = [{key: arm[key] for key in arm if key not in _FREE_IN_ARM} for arm in stored["backends"]]
    machine = as_stored(environment)
    stored |= {f"its {key}": machine[key] for key in ("cpu", "usable_cpus", "variables", "speechbench")}
    return stored | {f"the {name} interpreter's torch": each for name, each in machine["interpreters"].items()}
