"""A plan in words, for `--dry-run`."""

from __future__ import annotations

from ..plan.model import BackendConfig, Plan
from .cells import plain
from .table import Table
from .terminal import lay_out


def list_plan(plan: Plan) -> str:
    cases = [
        [plain(case.name), plain(" ".join(f"{key}={value}" for key, value in case.params.items() if value is not None))]
        for case in plan.cases
    ]
    header = ["backend", "device", "dtype", "threads", "interpreter", "options"]
    blocks = [
        plain(f"{plan.suite}, {plan.preset}: cases {len(cases)}, backends {len(plan.backends)}, rounds {plan.rounds}"),
        lay_out(Table("Cases", ["case", "parameters"], cases, 2)),
        lay_out(
            Table("Backends", header, [[plain(cell) for cell in _cells(arm)] for arm in plan.backends], len(header))
        ),
    ]
    return "\n\n".join(blocks) + "\n"


def _cells(arm: BackendConfig) -> list[object]:
    if arm.refusal:
        return [arm.label, f"{arm.refusal.status}: {arm.refusal.reason}"]
    options = " ".join(f"{key}={value}" for key, value in (arm.options | arm.env).items())
    return [arm.label, arm.device, arm.dtype, arm.threads, arm.python or "default", options]
