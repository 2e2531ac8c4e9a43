"""What `speechbench run` does once its flags are read."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path

from ..analysis.summary import failures
from ..contract.errors import UsageError
from ..plan.build import build_plan
from ..plan.model import Plan
from ..plan.request import Request
from ..report import render
from ..report.plan_listing import list_plan
from ..results.folder import new_folder, refuse_earlier_run
from ..results.storage import FILE_NAME
from ..runner.hosts import Hosts
from ..tools.benchmark import run_benchmark
from .progress import show_progress

_INTERRUPTED = 130


def run_request(request: Request, out: Path | None, resume: bool, dry_run: bool) -> int:
    """Returns the exit status."""
    if resume and out is None:
        raise UsageError("--resume needs the earlier run's folder: --out DIR.")
    if out and not resume and not dry_run:
        refuse_earlier_run(out)
    with Hosts() as hosts:
        plan = build_plan(request, hosts)
        if dry_run:
            print("\n".join(map(list_plan, plan.by_suite())), end="")
            return 0
        folder = out or new_folder("all" if plan.followed_by else plan.suite, plan.preset)
        try:
            return _run_plan(plan, hosts, folder, resume)
        except KeyboardInterrupt:
            _say_how_to_resume(request, folder)
            return _INTERRUPTED


def _run_plan(plan: Plan, hosts: Hosts, folder: Path, resume: bool) -> int:
    with show_progress(live=not plan.in_process) as progress:
        results = run_benchmark(plan, hosts, folder, resume, progress)
    print(render(results, "table"))
    print(f"Reports are in {folder}: report.html, report.md, results.csv, results.json, logs/", flush=True)
    causes = failures(results)
    if causes:
        print(f"failed: {'; '.join(causes)}.", file=sys.stderr)
    return int(bool(causes))


def _say_how_to_resume(request: Request, folder: Path) -> None:
    command = shlex.join(["speechbench", *request.command(), "--out", str(folder), "--resume"])
    saved = f" What was measured is in {folder}. To go on:\n  {command}" if (folder / FILE_NAME).exists() else ""
    print(f"\nInterrupted.{saved}", file=sys.stderr)
