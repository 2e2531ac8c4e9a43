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
from .process.watchdog import Limits
from .process.worker_process import WorkerProcess
from .protocol import CallFunction
from .results.folder import LOGS, claim, file_stem, new_folder
from .results.model import Results, Row
from .results.privacy import without_private_data
from .results.storage import as_stored
from .run.execute import run_plan
from .run.pipeline import Listener
from .run.rows import with_files_under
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
        """Plan a run of `suite`. `flags` are fields of a `Request`, and the user's own flags take precedence.

        `own` adds backends that the suite does not have.
        """
        given = {key: value for key in ("rounds", "timeout") if (value := getattr(self.request, key))}
        request = Request(
            suite, threads=self.request.threads, device=self.device, memory_limit=self.request.memory_limit
        )
        return build_plan(replace(request, **{**flags, **given}), self.hosts, own)

    def run(self, title: str, plan: Plan) -> Results:
        """Run a plan in a subfolder. Its rows carry `title` as their suite, so that several runs can be joined."""
        name = f"runs/{file_stem(title.replace(' ', '-').replace(',', ''))}"
        results = run_plan(plan, self.hosts, self.folder / name, False, self.progress)
        results.results = [with_files_under(name, row) for row in results.results]
        return titled(results, title)

    def call(self, title: str, function: str, plan: Plan, arm: BackendConfig | None = None, /, **arguments: Any) -> Any:
        """Call `function`, given as MODULE:NAME, in a fresh worker. Raises `Failure` if that goes wrong.

        `arm` is the backend whose interpreter and settings are used, by default the plan's first. Besides `arguments`,
        the function gets `job`, from which `load_backend` loads that backend for the plan's first case.
        """
        arm = arm or plan.backends[0]
        arguments["job"] = {"workload": plan.workload, "case": asdict(plan.cases[0].to_case()), "arm": arm.model_dump()}
        self.progress.phase("Measuring", 1)
        self.progress.working_on(title)
        log = self.folder / LOGS / f"{file_stem(arm.label.replace(' ', '-'))}.log"
        with WorkerProcess(self.hosts.get(key_of(arm)), log, title, Limits(_LONGEST_SCRIPT_S)) as worker:
            return worker.ask(CallFunction(function, arguments))


def move_files_under(folder: str, rows: Sequence[Row]) -> None:
    """Change the paths in the rows of a run in the subfolder `folder`, so that they hold one level above it."""
    for row in rows:
        vars(row).update(vars(with_files_under(folder, row)))


def titled(results: Results, title: str) -> Results:
    """Put `title` in place of the suite's name, in the plan and in the rows."""
    results.plan.suite = title
    results.results = [row.model_copy(update={"suite": title}) for row in results.results]
    return results
