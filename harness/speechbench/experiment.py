"""For a command that makes several runs, and calls code of its own in workers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from .failure import Failure
from .plan.build import DEFAULT_PRESET, build_plan, parse_memory
from .plan.discovery import load_suite, peer_interpreter
from .plan.manifest import BackendEntry
from .plan.model import BackendConfig, Plan, PlannedCase, PublishedRow
from .plan.parameters import Parameter
from .plan.request import Request
from .process.machine import free_memory
from .process.worker_process import Limits, WorkerProcess
from .results.folder import LOGS, claim, file_stem, new_folder
from .results.model import Results, Row
from .results.privacy import without_private_data
from .results.storage import as_stored
from .run.benchmark import run_benchmark
from .run.pipeline import Listener
from .run.servers import ForkServers, key_of

__all__ = [
    "BackendConfig",
    "BackendEntry",
    "Experiment",
    "Failure",
    "ForkServers",
    "Parameter",
    "Plan",
    "PlannedCase",
    "PublishedRow",
    "Request",
    "as_stored",
    "build_plan",
    "claim",
    "file_stem",
    "free_memory",
    "load_suite",
    "new_folder",
    "parse_memory",
    "peer_interpreter",
    "titled",
    "without_private_data",
]

_LONGEST_SCRIPT_S = 24 * 3600.0


@dataclass(frozen=True)
class Experiment:
    """The machine, the flags and the folder of one such command."""

    request: Request
    hosts: ForkServers
    folder: Path
    progress: Listener

    @property
    def preset(self) -> str:
        return self.request.preset or DEFAULT_PRESET

    @property
    def device(self) -> str:
        return self.request.device or self.hosts.best_device(None)

    def plan(self, suite: str, own: Mapping[str, BackendEntry] | None = None, **flags: Any) -> Plan:
        """`flags` are those of a `Request`, and the user's win. `own` are backends that the suite lacks."""
        given = {key: value for key in ("rounds", "timeout") if (value := getattr(self.request, key))}
        request = Request(
            suite, threads=self.request.threads, device=self.device, memory_limit=self.request.memory_limit
        )
        return build_plan(replace(request, **{**flags, **given}), self.hosts, own)

    def run(self, title: str, plan: Plan) -> Results:
        """In a folder of its own. Its rows go by `title` in place of their suite, so that two runs can be joined."""
        name = f"runs/{file_stem(title.replace(' ', '-').replace(',', ''))}"
        results = run_benchmark(plan, self.hosts, self.folder / name, False, self.progress)
        move_files_under(name, results.results)
        return titled(results, title)

    def call(self, title: str, function: str, plan: Plan, arm: BackendConfig | None = None, /, **arguments: Any) -> Any:
        """`MODULE:NAME` in a fresh worker of the arm, by default the plan's first. Raises `Failure` as a row would.

        The function gets `job`, from which `load_backend` loads that backend for the plan's first case.
        """
        arm = arm or plan.backends[0]
        arguments["job"] = {"workload": plan.workload, "case": asdict(plan.cases[0].to_case()), "arm": arm.model_dump()}
        self.progress.phase("Measuring", 1)
        self.progress.working_on(title)
        log = self.folder / LOGS / f"{file_stem(arm.label.replace(' ', '-'))}.log"
        with WorkerProcess(self.hosts.get(key_of(arm)), log, title, Limits(_LONGEST_SCRIPT_S)) as worker:
            return worker.ask("call", function=function, arguments=arguments)


def move_files_under(folder: str, rows: Sequence[Row]) -> None:
    """For the rows of a run in a subfolder, which are to stand in the results above it."""
    for row in rows:
        row.log, row.outputs = (path and f"{folder}/{path}" for path in (row.log, row.outputs))
        if row.profile:
            row.profile.traces = [f"{folder}/{trace}" for trace in row.profile.traces]


def titled(results: Results, title: str) -> Results:
    results.plan.suite = title
    for row in results.results:
        row.suite = title
    return results
