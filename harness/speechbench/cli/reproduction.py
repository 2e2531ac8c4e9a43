"""Finding the reproductions of known reports, and storing what they conclude."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib.metadata import entry_points

from ..experiment import Experiment
from ..results.model import Environment, Reproduction, Results
from ..run.execute import store

GROUP = "speechbench.repros"
PRESETS = ("quick", "full", "smoke")


#: What a `speechbench.repros` entry point names. It returns its runs, the main one first.
Reproduce = Callable[[Experiment], tuple[Reproduction, Sequence[Results]]]


def reproduction_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def reproduce(experiment: Experiment) -> Results:
    function: Reproduce = entry_points(group=GROUP)[experiment.request.suite].load()
    reproduction, (first, *others) = function(experiment)
    for other in others:
        first.plan.followed_by.append(other.plan)
        first.results += other.results
        _add_readings(first.environment, other.environment)
    first.plan.command = experiment.request.command("repro")
    first.reproduction = reproduction
    return store(first, experiment.folder)


def _add_readings(environment: Environment, other: Environment) -> None:
    """Merge the readings of two runs, so that the report warns of whatever spoilt either of them."""
    known = {(each.device, each.dtype, each.threads) for each in environment.ceilings}
    environment.ceilings += [each for each in other.ceilings if (each.device, each.dtype, each.threads) not in known]
    for name, amount in other.conditions:
        setattr(environment.conditions, name, getattr(environment.conditions, name) + amount)
