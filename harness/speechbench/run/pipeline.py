"""The order of a run: every inspection, then the rounds, then the profiles. It does only what its rows lack."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..contract.suite import Case, Suite
from ..plan.model import BackendConfig
from ..results.model import Results, Row
from . import pacing, passes
from .launcher import Launcher
from .round import play_round
from .servers import ForkServers


class Listener(Protocol):
    """Called only between passes, when no worker is being timed."""

    def phase(self, title: str, total: float, estimate_s: float | None = None) -> None: ...

    def working_on(self, what: str) -> None: ...

    def done(self, amount: float) -> None:
        """The results have changed, and are consistent."""


@dataclass(frozen=True)
class _Open:
    """A case, with the backends whose rows are not finished."""

    case: Case
    playing: list[tuple[BackendConfig, Row]]


class Run:
    def __init__(self, results: Results, suite: Suite, hosts: ForkServers, folder: Path, listener: Listener) -> None:
        self._results = results
        self._plan = results.plan
        self._hosts = hosts
        self._listener = listener
        self._scratch = tempfile.TemporaryDirectory(prefix="speechbench-", ignore_cleanup_errors=True)
        self._launcher = Launcher(results.plan, suite, hosts, folder, Path(self._scratch.name))
        self._rows = {(row.case, row.backend): row for row in results.results}

    def complete(self) -> None:
        self._hosts.lend(self._plan)
        with self._scratch:
            self._inspect()
            self._measure_ceilings()
            self._time()
            self._profile()

    def _open_cases(self) -> Iterator[_Open]:
        for case in self._plan.cases:
            pairs = [(arm, self._rows[case.name, arm.label]) for arm in self._plan.backends]
            if playing := [(arm, row) for arm, row in pairs if not row.finished]:
                yield _Open(case.to_case(), playing)

    def _open_rows(self) -> list[tuple[Case, BackendConfig, Row]]:
        return [(each.case, arm, row) for each in self._open_cases() for arm, row in each.playing]

    def _start_hosts(self) -> None:
        if not self._plan.in_process:
            self._hosts.start({arm.label: arm for _, arm, _ in self._open_rows()}.values())

    def _inspect(self) -> None:
        missing = [(case, arm, row) for case, arm, row in self._open_rows() if row.footprint is None]
        if missing:
            self._listener.phase(f"Checking {self._plan.suite}", len(missing))
            self._start_hosts()
        for case, arm, row in missing:
            self._listener.working_on(f"{arm.label}, {case.name}")
            passes.inspect(self._launcher, case, arm, row)
            self._listener.done(1)

    def _measure_ceilings(self) -> None:
        ceilings = self._results.environment.ceilings
        wanted = {(arm.device, arm.dtype, arm.threads) for _, arm, row in self._open_rows() if row.work}
        for device, dtype, threads in sorted(wanted - {(each.device, each.dtype, each.threads) for each in ceilings}):
            if ceiling := self._launcher.ceiling(device, dtype, threads):
                ceilings.append(ceiling)

    def _time(self) -> None:
        plan = self._plan
        # Rounds are the outer loop, so that a case's rounds are spread over the run, each from a new interpreter.
        costs = {}
        for each in self._open_cases():
            live = [row for _, row in each.playing]
            for number in range(len(live[0].rounds), plan.rounds):
                costs[number, each.case.name] = pacing.estimate_round(live, plan.seconds, is_first_round=number == 0)
        numbers = sorted({number for number, _ in costs})
        for number in numbers:
            if number != numbers[0]:  # Until then the hosts have served no round.
                self._hosts.close()
            self._start_hosts()
            if number == numbers[0]:
                total = sum(costs.values())
                self._listener.phase(
                    f"Timing {plan.suite}", total, estimate_s=total + self._hosts.start_seconds() * (len(numbers) - 1)
                )
            for each in self._open_cases():
                if (number, each.case.name) in costs:
                    self._listener.working_on(f"round {number + 1} of {plan.rounds}, {each.case.name}")
                    play_round(self._launcher, each.case, each.playing, self._results.environment.conditions)
                    for _, row in each.playing:
                        row.finished |= len(row.rounds) == plan.rounds and plan.schedule is None
                    self._listener.done(costs[number, each.case.name])

    def _profile(self) -> None:
        missing = self._open_rows()
        if self._plan.schedule is None or not missing:
            return
        self._listener.phase(f"Profiling {self._plan.suite}", len(missing))
        for case, arm, row in missing:
            self._listener.working_on(f"{arm.label}, {case.name}")
            passes.profile(self._launcher, case, arm, row, self._plan.schedule)
            row.finished = True
            self._listener.done(1)
