"""How a row changes as the run goes."""

from __future__ import annotations

from ..failure import Failure
from ..plan.model import BackendConfig, Plan, PlannedCase
from ..process.channel import Message
from ..results.model import Check, Row
from ..worker.checks.log import worse

NOT_MEASURED = "Not measured: the run had not come to this row. --resume goes on from there."
NOT_CHECKED = "Not checked: the validation had not come to this row."


def planned_rows(plan: Plan) -> list[Row]:
    return [_planned_row(part, case, arm) for part in plan.by_suite() for case in part.cases for arm in part.backends]


def _planned_row(plan: Plan, case: PlannedCase, arm: BackendConfig) -> Row:
    refusal = arm.refusal
    return Row(
        suite=plan.suite,
        case=case.name,
        params=case.params,
        backend=arm.label,
        status=refusal.status if refusal else "invalid",
        reason=refusal.reason if refusal else NOT_MEASURED if plan.kind == "run" else NOT_CHECKED,
        finished=refusal is not None,
        device=arm.device,
        precision=arm.dtype,
    )


def update(row: Row, values: Message) -> None:
    """Set fields from a worker's reply, as the model types them."""
    typed = Row.model_validate({**dict(row), **values})
    for field in values:
        setattr(row, field, getattr(typed, field))


def take_ledger(row: Row, ledger: Message) -> None:
    checks = {check.name: check for check in row.checks} | {each["name"]: Check(**each) for each in ledger["checks"]}
    row.checks = list(checks.values())
    if ledger["worst"]:
        so_far = None if row.error is None or row.tolerance is None else (row.error, row.tolerance)
        row.error, row.tolerance = worse(so_far, ledger["worst"])


def fail(row: Row, arm: BackendConfig, failure: Failure) -> None:
    reason = failure.reason
    if failure.status == "unavailable" and arm.remedy:
        reason += f" To get it: {arm.remedy}"
    if failure.status == "wrong" and row.error is not None and row.tolerance and row.error <= row.tolerance:
        row.error = row.tolerance = None  # From its earlier, right answers.
    update(
        row,
        {
            "status": failure.status,
            "reason": reason,
            "finished": True,
            "lacks_function": "defines no function" in reason,
        },
    )
