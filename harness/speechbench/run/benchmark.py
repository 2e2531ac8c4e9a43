"""Running a plan into a folder: saving as it goes, resuming, and writing the reports."""

from __future__ import annotations

import time
from pathlib import Path

from ..analysis.summary import summarised
from ..plan.discovery import load_suite
from ..plan.model import Plan
from ..report import write_reports
from ..results.environment import capture_environment
from ..results.folder import claim, refuse_earlier_run
from ..results.model import Results
from ..results.resume import edited_backends, resumed
from ..results.storage import FILE_NAME, load_results, save_results
from .pipeline import Listener, Run
from .rows import planned_rows
from .servers import ForkServers

# A large sweep's file takes long to write, so it is saved less often: saving stays under this share of the run.
_SAVING_SHARE = 0.05
_ALWAYS_SAVE_UP_TO_ROWS = 100


def run_benchmark(plan: Plan, hosts: ForkServers, folder: Path, resume: bool, progress: Listener) -> Results:
    """Returns the results as they are stored. After an interruption they are stored too, and it is raised again."""
    with claim(folder):
        results = _starting_point(plan, hosts, folder, resume)
        with Saver(results, folder, progress) as saver, hosts:
            for part in results.by_suite():
                Run(part, load_suite(part.plan.suite).hooks, hosts, folder, saver).complete()
        return saver.stored


def store(results: Results, folder: Path) -> Results:
    """Write results.json and the reports. Returns the results as they are stored."""
    save_results(summarised(results), folder)
    stored = load_results(folder)
    write_reports(stored, folder)
    return stored


def blank_results(plan: Plan, hosts: ForkServers) -> Results:
    environment = capture_environment()
    pythons = [arm.python for part in plan.by_suite() for arm in part.backends if not arm.refusal]
    environment.interpreters = hosts.interpreters([None, *pythons])
    return Results(environment=environment, plan=plan, results=planned_rows(plan))


def _starting_point(plan: Plan, hosts: ForkServers, folder: Path, resume: bool) -> Results:
    blank = blank_results(plan, hosts)
    if not (resume and (folder / FILE_NAME).exists()):
        refuse_earlier_run(folder)
        return blank
    earlier = load_results(folder)
    results = resumed(earlier, plan, blank.environment)
    edited = {arm.label for arm in edited_backends(earlier.plan, plan)}
    for index, fresh in enumerate(planned_rows(plan)):
        results.results[index].case = fresh.case  # Stored names have the home folder as ~.
        if fresh.backend in edited:  # Its inspection was of other code.
            results.results[index] = fresh
    return results


class Saver:
    """A listener that saves at the start, as the run goes, and with the reports at its end, however that comes."""

    stored: Results

    def __init__(self, results: Results, folder: Path, progress: Listener) -> None:
        self._results = results
        self._folder = folder
        self._progress = progress
        self._next_save = 0.0

    def __enter__(self) -> Saver:
        self.save()
        return self

    def __exit__(self, *_: object) -> None:
        self.stored = store(self._results, self._folder)

    def save(self) -> None:
        start = time.monotonic()
        save_results(summarised(self._results), self._folder)
        self._next_save = start + (time.monotonic() - start) / _SAVING_SHARE

    def phase(self, title: str, total: float, estimate_s: float | None = None) -> None:
        self._progress.phase(title, total, estimate_s)

    def working_on(self, what: str) -> None:
        self._progress.working_on(what)

    def done(self, amount: float) -> None:
        if time.monotonic() >= self._next_save or len(self._results.results) <= _ALWAYS_SAVE_UP_TO_ROWS:
            self.save()
        self._progress.done(amount)
