"""Running a validation into a folder."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..failure import Failure
from ..plan.discovery import InstalledSuite, load_suite
from ..plan.model import Plan
from ..report import write_reports
from ..results.folder import claim, refuse_earlier_run
from ..results.golden import Fingerprints, Golden, departures, load_golden
from ..results.model import Results
from ..results.storage import load_results, save_results
from . import passes, rows
from .benchmark import blank_results
from .launcher import Launcher
from .pipeline import Listener
from .servers import ForkServers


def run_validation(plan: Plan, hosts: ForkServers, folder: Path, progress: Listener) -> Results:
    """Returns the results as they are stored. After an interruption they are stored too, and it is raised again."""
    suites = {part.suite: load_suite(part.suite) for part in plan.by_suite()}
    goldens = {name: load_golden(suite.golden_file) if suite.golden_file else None for name, suite in suites.items()}
    with claim(folder):
        refuse_earlier_run(folder, can_resume=False)
        results = blank_results(plan, hosts)
        results.warnings = [
            f"The suite {name} has no golden values, so its reference was not itself checked."
            for name, golden in goldens.items()
            if golden is None
        ]
        try:
            for part in results.by_suite():
                with launching(part.plan, suites[part.plan.suite], hosts, folder) as launcher:
                    _check_devices(results, launcher)
                    progress.phase(f"Validating {part.plan.suite}", len(part.results))
                    for _ in _check_rows(part, launcher, goldens[part.plan.suite], progress):
                        save_results(results, folder)
        finally:
            hosts.close()
            save_results(results, folder)
            stored = load_results(folder)
            write_reports(stored, folder)
        return stored


@contextmanager
def launching(plan: Plan, suite: InstalledSuite, hosts: ForkServers, folder: Path) -> Iterator[Launcher]:
    hosts.lend(plan)
    with tempfile.TemporaryDirectory(prefix="speechbench-", ignore_cleanup_errors=True) as scratch:
        yield Launcher(plan, suite.hooks, hosts, folder, Path(scratch))


def _check_devices(results: Results, launcher: Launcher) -> None:
    for arm in launcher.plan.backends:
        if not arm.refusal and not any(check.name.startswith(f"{arm.device}: ") for check in results.device_checks):
            results.device_checks += launcher.device_checks(arm.device, arm.python)


def _check_rows(part: Results, launcher: Launcher, golden: Golden | None, progress: Listener) -> Iterator[None]:
    """Yields after each row."""
    plan, by_name = part.plan, {(row.case, row.backend): row for row in part.results}
    for arm in plan.backends:
        unavailable = None
        for case in plan.cases:
            row = by_name[case.name, arm.label]
            if unavailable:
                rows.update(row, {"status": "unavailable", "reason": unavailable, "finished": True})
            elif not row.finished:
                progress.working_on(f"{arm.label}, {case.name}")
                passes.conform(launcher, case, arm, row, functools.partial(_check_golden, golden, plan, case.name))
                # What fails to load for the first case is not started for the others.
                unavailable = row.reason if row.status == "unavailable" and case is plan.cases[0] else None
            progress.done(1)
            yield


def _check_golden(golden: Golden | None, plan: Plan, case: str, found: Fingerprints) -> str | None:
    if golden is None:
        return None
    if golden.workload_version != plan.workload_version or case not in golden.cases:
        reason = f"Version {plan.workload_version} of the workload has no golden values for this case."
        raise Failure("invalid", f"{reason} `speechbench golden {plan.suite}` makes them.")
    if names := departures(found, golden.cases[case]):
        raise Failure(
            "invalid",
            f"The float64 reference departs from the golden values in {', '.join(names)}. Either speechbench's own "
            "torch is broken, or the workload was changed without a new version number.",
        )
    return f"the float64 reference is as torch {golden.torch} computed it"
