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
from .validation import launching


def write_golden(name: str, hosts: ForkServers, progress: Listener, large: bool) -> Path:
    """Values of the present version are never replaced: they are what shows that the workload has changed."""
    suite = load_suite(name)
    if suite.golden_file is None:
        raise UsageError(f"the suite {name} names no file for them. Add `golden: PACKAGE:FILE` to its suite.yaml.")
    request = Request(name, backends=[PORTABLE_BACKEND], device="cpu")
    plan, every = (build_validation(request, hosts, large=each) for each in (large, True))
    earlier = load_golden(suite.golden_file) if suite.golden_file.exists() else None
    cases = earlier.cases if earlier and earlier.workload_version == plan.workload_version else {}
    progress.phase(f"Computing {name}", len(plan.cases))
    with tempfile.TemporaryDirectory() as folder, launching(plan, suite, hosts, Path(folder)) as launcher:
        Path(folder, LOGS).mkdir()
        for case in plan.cases:
            progress.working_on(case.name)
            try:
                found = launcher.golden_values(case.to_case())
            except Failure as failure:
                raise UsageError(f"{name}, {case.name}: {failure.reason}") from None
            if changed := departures(found, cases.setdefault(case.name, found)):
                raise UsageError(
                    f"{name}, {case.name}: {', '.join(changed)} changed, and the workload's version has not. If that "
                    "is meant, raise `version` in its suite.yaml, or give a changed case a new name."
                )
            progress.done(1)
    kept = {case.name: cases[case.name] for case in every.cases if case.name in cases}
    torch = hosts.interpreter(None).torch
    save_golden(Golden(workload_version=plan.workload_version, torch=torch, cases=kept), suite.golden_file)
    return suite.golden_file
