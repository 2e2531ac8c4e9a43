"""What `speechbench run` does once its flags are read."""

from __future__ import annotations

import shlex
import sys
from dataclasses import replace
from pathlib import Path

from ..analysis.summary import failures
from ..contract.errors import UsageError
from ..plan.build import build_plan
from ..plan.discovery import suite_names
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


def run_requests(request: Request, out: Path | None, resume: bool, dry_run: bool) -> int:
    """Returns the exit status. With `all`, each suite gets a folder of its own inside `out`."""
    if resume and out is None:
        raise UsageError("--resume needs the earlier run's folder: --out DIR.")
    is_all = request.suite == "all"
    folders = {name: out and out / name for name in suite_names()} if is_all else {request.suite: out}
    for folder in folders.values():
        if folder and not resume and not dry_run:
            refuse_earlier_run(folder)
    with Hosts() as hosts:
        plans = [(build_plan(replace(request, suite=name), hosts), folder) for name, folder in folders.items()]
        if dry_run:
            print("\n".join(list_plan(plan) for plan, _ in plans), end="")
            return 0
        status = 0
        for plan, folder in plans:
            folder = folder or new_folder(plan.suite, plan.preset)
            try:
                status |= _run_plan(plan, hosts, folder, resume)
            except KeyboardInterrupt:
                _say_how_to_resume(request if out else replace(request, suite=plan.command[1]), out or folder, folder)
                return _INTERRUPTED
        return status


def _run_plan(plan: Plan, hosts: Hosts, folder: Path, resume: bool) -> int:
    with show_progress(live=not plan.in_process) as progress:
        results = run_benchmark(plan, hosts, folder, resume, progress)
    print(render(results, "table"))
    print(f"Reports are in {folder}: report.html, report.md, results.csv, results.json, logs/", flush=True)
    causes = failures(results)
    if causes:
        print(f"failed: {'; '.join(causes)}.", file=sys.stderr)
    return int(bool(causes))


def _say_how_to_resume(request: Request, out: Path, folder: Path) -> None:
    command = shlex.join(["speechbench", *request.command(), "--out", str(out), "--resume"])
    saved = f" What was measured is in {folder}. To go on:\n  {command}" if (folder / FILE_NAME).exists() else ""
    print(f"\nInterrupted.{saved}", file=sys.stderr)
