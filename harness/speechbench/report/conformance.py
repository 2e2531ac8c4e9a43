"""What a validation's reports say."""

from __future__ import annotations

from ..analysis.summary import by_case
from ..results.model import Results, Row
from . import cells
from .cells import plain
from .table import Table

_WORDS = {"ok": "right", "unsupported": "declines", "wrong": "WRONG"}


def matrix(results: Results) -> Table:
    plan, cases = results.plan, by_case(results)
    core = {case.name for case in plan.cases if case.core}
    titles = []
    for config in plan.backends:
        rows = [row for row in results.results if row.backend == config.label]
        titles.append(cells.backend_title(next((row for row in rows if row.checks), rows[0]), plan.backends[0].dtype))
    lines = [
        [plain(case), "core" if case in core else "edge", *(_cell(rows[config.label]) for config in plan.backends)]
        for case, rows in cases.items()
    ]
    caption = (
        "Each cell shows the largest relative error against float64, and then its tolerance. "
        "A backend may decline an edge case, but not a core case."
    )
    return Table("Conformance", ["case", "kind", *titles], lines, 2 + len(titles), caption)


def _cell(row: Row) -> str:
    word = _WORDS.get(row.status, row.status)
    if row.status not in ("ok", "wrong") or row.error is None or row.tolerance is None:
        return word
    return f"{word}  {row.error:.1e} {'<' if row.error <= row.tolerance else '>'} {row.tolerance:.1e}"


def notes(results: Results) -> list[str]:
    """Every reason and note once, with the cases that share it."""
    cases: dict[tuple[str, str], list[str]] = {}
    for row in results.results:
        for note in [row.reason] if row.reason else row.notes:
            cases.setdefault((row.backend, note), []).append(row.case)
    return [cells.note_line(backend, names, len(results.plan.cases), note) for (backend, note), names in cases.items()]


def device_table(results: Results) -> Table:
    rows = [[plain(c.name), "passed" if c.passed else "FAILED", plain(c.detail)] for c in results.device_checks]
    return Table("Devices", ["device check", "result", "detail"], rows, 3)
