"""Whether a validation has passed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..contract.short_form import NO_FUNCTION
from ..plan.model import PlannedCase
from ..results.model import Results, Row
from .summary import FAILING_STATUSES


def failing_rows(results: Results) -> list[Row]:
    """Any that is wrong or cannot be believed, and any core case that is not right."""
    failing = []
    passes_somewhere = {row.backend for row in results.results if row.status == "ok"}
    for part in results.by_suite():
        cases = {case.name: case for case in part.plan.cases}
        for arm in part.plan.backends:
            rows = [row for row in part.results if row.backend == arm.label]
            if arm.label in passes_somewhere and _is_for_another_suite(rows):
                continue
            if arm.named or not (arm.refusal or all(row.status == "unavailable" for row in rows)):
                failing += [row for row in rows if _fails(row, cases[row.case])]
    return failing


def validation_failures(results: Results) -> list[str]:
    """Why the validation exits with status 1. Empty if it does not."""
    counts = Counter((row.backend, row.status, row.suite) for row in failing_rows(results))
    causes = [
        f"{backend} is {status} in {count} of the {'core ' * (status in ('unsupported', 'oom'))}cases of {suite}"
        for (backend, status, suite), count in counts.items()
    ]
    causes += [f"the check {check.name!r} failed" for check in results.device_checks if not check.passed]
    return causes or ["no case is right"] * (not any(row.status == "ok" for row in results.results))


def _is_for_another_suite(rows: Sequence[Row]) -> bool:
    return all(row.status == "unsupported" and NO_FUNCTION in (row.reason or "") for row in rows)


def _fails(row: Row, case: PlannedCase) -> bool:
    must_pass = case.core and row.precision not in case.beyond
    return row.status != "ok" and (must_pass or row.status in (*FAILING_STATUSES, "unavailable"))
