"""Starting workers for a plan, and getting them their references."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from ..contract.suite import Case, Suite
from ..failure import Failure
from ..io.files import cache_folder
from ..plan.model import BackendConfig, Plan
from ..process.channel import Message
from ..process.worker_process import Limits, WorkerProcess
from ..results.folder import LOGS, file_stem
from ..results.model import Ceiling, Check
from .servers import ForkServers, key_of
from .worker import LocalWorker, Worker

_UNREFERENCED: Message = {"files": [], "item_files": [], "anchor": {}}


@dataclass(frozen=True)
class References:
    #: What a worker needs to check the timed case.
    timed: Message
    #: Where that case's reference does not fit in memory: a smaller case, and what a worker needs to check it.
    smaller: tuple[Case, Message] | None = None


class Launcher:
    def __init__(self, plan: Plan, suite: Suite, hosts: ForkServers, folder: Path, scratch: Path) -> None:
        self.plan = plan
        self.folder = folder
        self._scratch = scratch
        self.suite = suite
        self._hosts = hosts
        self._references: dict[tuple[str, str, str], References | Failure] = {}

    def log_name(self, arm: BackendConfig) -> str:
        return f"{LOGS}/{file_stem(arm.label)}.log"

    @contextlib.contextmanager
    def worker(self, case: Case, arm: BackendConfig, purpose: str) -> Iterator[tuple[Worker, Message]]:
        """A fresh worker with the backend loaded, and what it says of the load."""
        plan, on_cpu = self.plan, arm.device == "cpu"
        worker: Worker
        if plan.in_process:
            worker = LocalWorker()
        else:
            limits = Limits(plan.timeout_s, plan.memory_limit_bytes if on_cpu else None)
            log = self.folder / self.log_name(arm)
            worker = WorkerProcess(self._hosts.get(key_of(arm)), log, f"{case.name}: {purpose}", limits)
        with worker:
            job = {"workload": plan.workload, "case": asdict(case), "arm": arm.model_dump()}
            scratch = str(self._scratch / file_stem(case.name) / file_stem(arm.label))
            yield worker, worker.ask("load", scratch=scratch, memory_limit=plan.memory_limit_bytes, **job)

    def references(self, case: Case, arm: BackendConfig, precision: str) -> References:
        """Computed once for all backends, in speechbench's own interpreter."""
        device = "cpu" if precision == "fp32" or arm.python else arm.device
        key = (case.name, precision, device)
        if key not in self._references:
            try:
                self._references[key] = self._largest_that_fits(case, precision, device)
            except Failure as failure:
                for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):  # No backend's fault, so it must end no row.
                    if os.strerror(code) in failure.reason:
                        raise OSError(code, os.strerror(code), str(cache_folder("references"))) from None
                status = "oom" if failure.status == "oom" else "invalid"
                self._references[key] = Failure(status, f"There is no reference to check it by. {failure.reason}")
        found = self._references[key]
        if isinstance(found, Failure):
            raise found
        return found

    def ceiling(self, device: str, dtype: str, threads: int) -> Ceiling | None:
        """None where speechbench's own interpreter cannot measure it."""
        settings: Message = {"device": device, "dtype": dtype, "threads": threads}
        with contextlib.suppress(Failure), self._own_worker("ceilings") as worker:
            return Ceiling(**settings, **worker.ask("ceilings", **settings))
        return None

    def golden_values(self, case: Case) -> Message:
        with self._own_worker(case.name) as worker:
            found: Message = worker.ask("golden_values", workload=self.plan.workload, case=asdict(case))
            return found

    def device_checks(self, device: str, python: str | None) -> list[Check]:
        try:
            with self._own_worker(f"the device {device}", python) as worker:
                return [Check(**each) for each in worker.ask("check_device", device=device)]
        except Failure as failure:
            return [Check(name=f"{device}: opens", passed=False, detail=failure.reason)]

    def _own_worker(self, purpose: str, python: str | None = None) -> Worker:
        limits = Limits(max(self.plan.timeout_s, 600.0))
        return WorkerProcess(self._hosts.plain(python), self.folder / LOGS / "_reference.log", purpose, limits)

    def _largest_that_fits(self, case: Case, precision: str, device: str) -> References:
        checked = case
        while True:
            try:
                made = self._compute(checked, precision, device)
            except Failure as failure:
                may_shrink = failure.status == "oom" and self.plan.kind == "run"
                smaller = self.suite.smaller(checked) if may_shrink else None
                if smaller is None:
                    raise
                checked = smaller
            else:
                if checked is case:
                    return References(made)
                return References({**_UNREFERENCED, "anchor": made["anchor"]}, (checked, made))

    def _compute(self, case: Case, precision: str, device: str) -> Message:
        plan = self.plan
        with self._own_worker(case.name) as worker:
            job = {"workload": plan.workload, "version": plan.workload_version, "case": asdict(case)}
            if plan.kind == "validation":
                job["scratch"] = str(self._scratch / "_references")
            made: Message = worker.ask("reference", precision=precision, device=device, **job)
            return made
