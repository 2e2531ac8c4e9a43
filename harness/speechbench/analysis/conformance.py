"""Whether a validation has passed."""

from __future__ import annotations

from collections import Counter

from ..plan.model import PlannedCase
from ..results.model import Results, Row
from .summary import FAILING_STATUSES


def failing_rows(results: Results) -> list[Row]:
    """The rows that fail the validation: those that are wrong or cannot be believed, and declined core cases."""
    failing = []
    passes_somewhere = {row.backend for row in results.results if row.status == "ok"}
    for part in results.by_suite():
        cases = {case.name: case for case in part.plan.cases}
        for config in part.plan.backends:
            rows = [row for row in part.results if row.backend == config.label]
            is_for_another_suite = config.label in passes_somewhere and all(row.lacks_function for row in rows)
            cannot_run_here = config.refusal or all(row.status == "unavailable" for row in rows)
            if is_for_another_suite or (cannot_run_here and not config.named):
                continue
            failing += [row for row in rows if _fails(row, cases[row.case])]
    return failing


def validation_failures(results: Results) -> list[str]:
    """The reasons for the validation to exit with status 1. The list is empty if it passed."""
    causes = []
    counts = Counter((row.backend, row.status, row.suite) for row in failing_rows(results))
    for (backend, status, suite), count in counts.items():
        cases = "core cases" if status in ("unsupported", "oom") else "cases"
        causes.append(f"{backend} is {status} in {count} of the {cases} of {suite}")
    causes += [f"the check {check.name!r} failed" for check in results.device_checks if not check.passed]
    if not causes and not any(row.status == "ok" for row in results.results):
        causes.append("no case is right")
    return causes


def _fails(row: Row, case: PlannedCase) -> bool:
    must_pass = case.core and row.precision not in case.beyond
    return row.status != "ok" and (must_pass or row.status in (*FAILING_STATUSES, "unavailable"))
