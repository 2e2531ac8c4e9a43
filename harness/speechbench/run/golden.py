"""Making a suite's golden values."""

from __future__ import annotations

import tempfile
from pathlib import Path

from ..contract.errors import UsageError
from ..failure import Failure
from ..plan.backends import PORTABLE_BACKEND
from ..plan.conformance import build_validation
from ..plan.discovery import load_suite
from ..plan.request import Request
from ..results.folder import LOGS
from ..results.golden import Golden, departures, load_golden, save_golden
from .pipeline import Listener
from .servers import ForkServers
from .suite_launcher import launching


def write_golden(name: str, servers: ForkServers, progress: Listener, large: bool) -> Path:
    """Values of the workload's present version are never replaced, because they show whether it has changed."""
    suite = load_suite(name)
    if suite.golden_file is None:
        raise UsageError(f"the suite {name} names no file for them. Add `golden: PACKAGE:FILE` to its suite.yaml.")
    request = Request(name, backends=[PORTABLE_BACKEND], device="cpu")
    plan = build_validation(request, servers, large=large)
    with_all_cases = build_validation(request, servers, large=True)
    earlier = load_golden(suite.golden_file) if suite.golden_file.exists() else None
    cases = earlier.cases if earlier and earlier.workload_version == plan.workload_version else {}
    progress.phase(f"Computing {name}", len(plan.cases))
    with tempfile.TemporaryDirectory() as folder, launching(plan, servers, Path(folder)) as launcher:
        Path(folder, LOGS).mkdir()
        for case in plan.cases:
            progress.working_on(case.name)
            try:
                found = launcher.make_references(case.to_case()).fingerprints
            except Failure as failure:
                raise UsageError(f"{name}, {case.name}: {failure.reason}") from None
            cases.setdefault(case.name, {output: list(values) for output, values in found.items()})
            if changed := departures(found, cases[case.name]):
                raise UsageError(
                    f"{name}, {case.name}: {', '.join(changed)} changed, and the workload's version has not. If that "
                    "is meant, raise `version` in its suite.yaml, or give a changed case a new name."
                )
            progress.done(1)
    kept = {case.name: cases[case.name] for case in with_all_cases.cases if case.name in cases}
    torch = servers.interpreter(None).torch
    save_golden(Golden(workload_version=plan.workload_version, torch=torch, cases=kept), suite.golden_file)
    return suite.golden_file
