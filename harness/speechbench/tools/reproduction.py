"""Finding the reproductions of known reports, and storing what they conclude."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib.metadata import entry_points

from ..results.model import Reproduction, Results
from .benchmark import store
from .lab import Lab

GROUP = "speechbench.repros"
PRESETS = ("quick", "full", "smoke")


#: What a `speechbench.repros` entry point names. It returns its runs, the main one first.
Reproduce = Callable[[Lab], tuple[Reproduction, Sequence[Results]]]


def reproduction_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def reproduce(lab: Lab) -> Results:
    function: Reproduce = entry_points(group=GROUP)[lab.request.suite].load()
    reproduction, (first, *others) = function(lab)
    for other in others:
        first.plan.followed_by.append(other.plan)
        first.results += other.results
        known = {(each.device, each.dtype, each.threads) for each in first.environment.ceilings}
        first.environment.ceilings += [
            c for c in other.environment.ceilings if (c.device, c.dtype, c.threads) not in known
        ]
    first.plan.command = lab.request.command("repro")
    first.reproduction = reproduction
    return store(first, lab.folder)
