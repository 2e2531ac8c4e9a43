"""What the reproductions share."""

from __future__ import annotations

from typing import Any

from speechbench.experiment import BackendConfig, Experiment, Failure, Plan
from speechbench.report.toolkit import cells
from speechbench.results.model import Results, Row

SCRIPTS = f"{__package__}.scripts"


def run_script(
    experiment: Experiment,
    title: str,
    function: str,
    plan: Plan,
    backend: BackendConfig | None = None,
    **arguments: Any,
) -> Any:
    return experiment.call(title, f"{SCRIPTS}.{function}", plan, backend, **arguments)


def choose_compiler(experiment: Experiment, plan: Plan, wants_hidet: bool) -> tuple[str, str]:
    """Its name, and a sentence that says why."""
    if experiment.preset == "smoke":
        return (
            "aot_eager",
            "The compiler is aot_eager, which generates no code: the smoke preset only tries the set-up.",
        )
    if not wants_hidet:
        return "inductor", "The compiler is inductor."
    obstacle = run_script(experiment, "a trial of hidet", "compilers:obstacle_to", plan, compiler="hidet")
    if obstacle is None:
        return "hidet", "The compiler is hidet, as in the report."
    return "inductor", f"The compiler is inductor, since hidet does not run here: {obstacle}"


def row_of(results: Results, label: str, case: str | None = None) -> Row:
    return next(row for row in results.results if row.backend == label and case in (None, row.case))


def measured(results: Results, label: str, case: str | None = None) -> Row:
    """A row that the conclusion cannot do without."""
    row = row_of(results, label, case)
    if row.status != "ok":
        raise Failure(row.status, f"{label} is {row.status}: {row.reason}")
    return row


def ratio_of(row: Row) -> str:
    if row.vs_baseline:
        return f"{cells.speedup(row.vs_baseline)}, {row.vs_baseline.verdict}"
    return f"about {cells.ratio(row.rough_speedup)}×, by one round" if row.rough_speedup else cells.NOTHING


def is_faster(row: Row) -> bool:
    return row.vs_baseline is not None and row.vs_baseline.verdict == "faster"
