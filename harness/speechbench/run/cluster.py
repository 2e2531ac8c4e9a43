"""A run on Slurm: one job for each case, with all its backends, and their results merged into one."""

from __future__ import annotations

import contextlib
import signal
from dataclasses import dataclass
from pathlib import Path

from ..contract.errors import UsageError
from ..experiment import move_files_under
from ..plan.cluster import Cluster
from ..plan.model import Plan
from ..results.environment import capture_environment
from ..results.folder import LOGS, claim, file_stem, refuse_earlier_run
from ..results.model import Results, Row
from ..results.resume import resumed
from ..results.storage import FILE_NAME, load_results
from . import rows
from .benchmark import Saver, run_benchmark
from .pipeline import Listener
from .servers import ForkServers
from .slurm import Slurm

_SLURM_LOGS = f"{LOGS}/slurm"


@dataclass
class _Job:
    plan: Plan
    #: Where its rows start in the run's.
    start: int
    #: Relative to the run's folder. Each attempt has one of its own, since an earlier job may still be writing.
    folder: str


def run_on_slurm(plan: Plan, cluster: Cluster, folder: Path, resume: bool, progress: Listener) -> Results:
    """Returns the results as they are stored. An interruption cancels the jobs, and keeps those that have ended."""
    slurm = Slurm(cluster)
    with claim(folder):
        results = Results(environment=capture_environment(), plan=plan, results=rows.planned_rows(plan))
        if resume and (folder / FILE_NAME).exists():
            earlier = load_results(folder)
            results = resumed(earlier, plan, earlier.environment)  # It may be resumed from any login node.
        else:
            refuse_earlier_run(folder)
        jobs = _missing_jobs(results, folder, may_adopt=resume)
        with Saver(results, folder, progress) as saver:
            try:
                cpus = max(arm.threads for part in plan.by_suite() for arm in part.backends)
                slurm.submit(
                    _run_job, [(job.plan, folder.absolute() / job.folder) for job in jobs], cpus, folder / _SLURM_LOGS
                )
                saver.phase("Waiting for Slurm", len(jobs))
                saver.working_on(f"{len(jobs)} jobs")
                for index, job_id, state in slurm.endings():
                    job = jobs[index]
                    if not _take(results, job, folder, f"job {job_id}"):
                        _fail(results, job, job_id, state)
                    saver.done(1)
                    saver.working_on(f"job {job_id}, {job.plan.cases[0].name}: {state}")
            finally:
                slurm.cancel()
        return saver.stored


def _missing_jobs(results: Results, folder: Path, may_adopt: bool) -> list[_Job]:
    """A case is run again as a whole: another node's rounds would not be of the same thing."""
    jobs, start = [], 0
    for part in results.plan.by_suite():
        for case in part.cases:
            own = part.model_copy(update={"cases": [case], "launcher": "local", "swept": []})
            job, end = _Job(own, start, ""), start + len(part.backends)
            for row in results.results[start:end]:
                row.case = case.name  # Stored names have the home folder as ~.
            stem, attempt = f"jobs/{file_stem(part.suite, case.name)}", 1
            while not all(row.finished for row in results.results[start:end]):
                job.folder = f"{stem}/{attempt}"
                if not (folder / job.folder).exists():
                    (folder / job.folder).mkdir(parents=True)
                    results.results[start:end] = rows.planned_rows(own)
                    jobs.append(job)
                    break
                if may_adopt:  # It may have ended after the command that sent it was killed.
                    _take(results, job, folder, f"job of {job.folder.removeprefix('jobs/')}")
                attempt += 1
            start = end
    return jobs


def _take(results: Results, job: _Job, folder: Path, node: str) -> bool:
    """False if the job has not left finished rows of this plan."""
    with contextlib.suppress(UsageError):
        found = load_results(folder / job.folder)
        resumed(found, job.plan, found.environment)
        if all(row.finished for row in found.results):
            move_files_under(job.folder, found.results)
            for row in found.results:
                row.node, row.case = node, job.plan.cases[0].name
            results.results[job.start : job.start + len(found.results)] = found.results
            results.nodes[node] = found.environment
            return True
    return False


def _fail(results: Results, job: _Job, job_id: str, state: str) -> None:
    own: list[Row] = results.results[job.start : job.start + len(job.plan.backends)]
    reason = f"Its Slurm job, {job_id}, ended unfinished: {state}. See {_SLURM_LOGS}/. --resume runs it again."
    for row in own:
        if not row.finished:
            rows.update(row, {"status": "timeout" if state == "TIMEOUT" else "crashed", "reason": reason})


def _run_job(plan: Plan, folder: Path) -> None:
    """On the node."""
    # submitit ignores the first, and on the second would have the job queued again.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGUSR2, lambda *_: None)
    with ForkServers() as hosts:
        run_benchmark(plan, hosts, folder, False, _Lines())


class _Lines:
    def phase(self, title: str, total: float, estimate_s: float | None = None) -> None:
        print(title, flush=True)

    def working_on(self, what: str) -> None:
        print(ascii(what)[1:-1], flush=True)

    def done(self, amount: float) -> None:
        pass
