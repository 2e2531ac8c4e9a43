"""The passes that one backend makes alone: its inspection, its profile, and a conformance case."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from ..contract.suite import Account, Case
from ..failure import Failure
from ..io.files import write_atomically
from ..plan.model import BackendConfig, PlannedCase, Schedule
from ..process.channel import Message
from ..results.folder import file_stem
from ..results.model import Check, Profile, Row
from . import rows
from .launcher import Launcher
from .worker import Worker

_LONGEST_STAGE_PASS_S = 0.5


def inspect(launcher: Launcher, case: Case, arm: BackendConfig, row: Row) -> None:
    """Fill in memory, checks and stages. A backend that fails here is never timed."""
    row.log = None if launcher.plan.in_process else launcher.log_name(arm)
    seconds = min(launcher.plan.seconds / 2, _LONGEST_STAGE_PASS_S)
    try:
        with launcher.worker(case, arm, "memory, check and stages") as (worker, loaded), _taking_ledger(row, worker):
            rows.update(row, loaded)
            found = worker.ask("measure_memory")
            references = launcher.references(case, arm, loaded["precision"])
            found |= worker.ask("examine", references=references.timed, seconds=seconds)
        if references.smaller:
            smaller, made = references.smaller
            found["notes"].append(
                f"The float64 reference does not fit in memory, so it was checked on {smaller.name}. "
                "At the timed size its answers were only checked to be finite and repeatable."
            )
            with launcher.worker(smaller, arm, "check") as (worker, _), _taking_ledger(row, worker):
                worker.ask("measure_memory")
                worker.ask("examine", references=made, seconds=0)
        record = found.pop("record")
        rows.update(row, found)
        if record is not None:
            _take_account(launcher.suite.account(case, record, row.stages), row, launcher.folder)
    except Failure as failure:
        rows.fail(row, arm, failure)


def _take_account(account: Account, row: Row, folder: Path) -> None:
    merged = {"metrics": {**row.metrics, **account.metrics}, "notes": [*row.notes, *account.notes]}
    rows.update(row, {**merged, "work": account.work or row.work})
    rows.update(row, {"output_counters": account.output_counters, "breakdown": account.breakdown})
    if account.outputs:
        row.outputs = f"outputs/{file_stem(row.suite, row.case, row.backend)}.jsonl"
        (folder / row.outputs).parent.mkdir(exist_ok=True)
        lines = (json.dumps(each, ensure_ascii=False) + "\n" for each in account.outputs)
        write_atomically(folder / row.outputs, "".join(lines))


@contextlib.contextmanager
def _taking_ledger(row: Row, worker: Worker) -> Iterator[None]:
    try:
        yield
    finally:
        rows.take_ledger(row, worker.ledger)


def profile(launcher: Launcher, case: Case, arm: BackendConfig, row: Row, schedule: Schedule) -> None:
    """A failure here costs the profile only: the row's times come from other processes."""
    try:
        with launcher.worker(case, arm, "profile") as (worker, _):
            stem = f"traces/{file_stem(row.suite, case.name, arm.label)}"
            folder = str(launcher.folder.absolute())
            row.profile = Profile(
                **worker.ask("profile", schedule=schedule.model_dump(), folder=folder, trace_stem=stem)
            )
    except Failure as failure:
        row.profile = Profile(error=failure.reason)


def conform(
    launcher: Launcher, case: PlannedCase, arm: BackendConfig, row: Row, golden: Callable[[Message], str | None]
) -> None:
    """`golden` is given the reference's fingerprints. It raises `Failure`, or may return a check's detail."""
    row.log, plain = launcher.log_name(arm), case.to_case()
    try:
        with launcher.worker(plain, arm, "conformance") as (worker, loaded), _taking_ledger(row, worker):
            rows.update(row, loaded)
            if row.precision in case.beyond:
                raise Failure("unsupported", f"This case is not for {row.precision}, which cannot hold its values.")
            references = launcher.references(plain, arm, loaded["precision"]).timed
            if detail := golden(references["fingerprints"]):
                row.checks.append(Check(name="golden values", passed=True, detail=detail))
            rows.update(row, worker.ask("conform", references=references, may_refuse=not case.core))
        rows.update(row, {"status": "ok", "reason": None, "finished": True})
    except Failure as failure:
        rows.fail(row, arm, failure)
