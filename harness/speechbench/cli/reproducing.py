"""What `speechbench repro` does once its flags are read."""

from __future__ import annotations

import os
from pathlib import Path

from ..analysis.summary import failures
from ..contract.errors import UsageError, unknown_name
from ..experiment import Experiment
from ..failure import Failure
from ..plan.replay import build_replay
from ..plan.request import Request
from ..report.progress import say_failures, show_progress
from ..report.replay import describe_replay
from ..results.folder import claim, new_folder, refuse_earlier_run
from ..results.storage import load_results
from ..run.execute import store
from ..run.servers import ForkServers
from .reproduction import PRESETS, reproduce, reproduction_names
from .running import run_showing_progress, show_results


def reproduce_request(request: Request, out: Path | None) -> int:
    """Returns the exit status."""
    if out:
        refuse_earlier_run(out, can_resume=False)
    if request.suite in reproduction_names():
        return _known_report(request, out)
    if not (os.path.exists(request.suite) or request.suite.endswith(".json") or "/" in request.suite):  # noqa: PTH110
        raise unknown_name("report", request.suite, reproduction_names())
    return _replay(request, out)


def _known_report(request: Request, out: Path | None) -> int:
    if request.preset not in (None, *PRESETS):
        raise unknown_name("preset", str(request.preset), PRESETS)
    if request.backends or request.options or request.settings:
        raise UsageError(f"--backend, --option and --set are for a results file; {request.suite} chooses its own.")
    with ForkServers() as servers:
        if request.device:
            servers.check_device(request.device, [None], must_be_present=True)
        folder = out or new_folder("repro", request.suite)
        if (folder / "runs").exists():
            raise UsageError(f"{folder} holds a part of an earlier reproduction. Choose another --out.")
        try:
            with claim(folder), show_progress(live=True) as progress:
                results = reproduce(Experiment(request, servers, folder, progress))
        except Failure as failure:
            return say_failures([f"there is no conclusion. {failure.reason} What was measured is in {folder}"])
    show_results(results, folder)
    return 0


def _replay(request: Request, out: Path | None) -> int:
    theirs = load_results(Path(request.suite))
    if theirs.reproduction and theirs.reproduction.name in reproduction_names():
        raise UsageError(f"{request.suite} is itself a reproduction. Run: speechbench repro {theirs.reproduction.name}")
    if request.preset:
        raise UsageError("--preset is for a known report; a results file has its own plan.")
    with ForkServers() as servers:
        plan = build_replay(theirs.plan, request, servers)
        folder = out or new_folder("repro", plan.suite)
        ours = run_showing_progress(plan, servers, folder)
    ours.reproduction = describe_replay(theirs, ours)
    show_results(store(ours, folder), folder)
    return say_failures(failures(ours))
