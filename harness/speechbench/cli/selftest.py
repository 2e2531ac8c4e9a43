"""`speechbench selftest`."""

import sys

from ..plan.request import Request
from .flags import DeviceName, Out, Rounds, Threads


def selftest(device: DeviceName = None, threads: Threads = None, rounds: Rounds = None, out: Out = None) -> None:
    """Test the timer, the statistics and every guard on this machine, with planted backends."""
    from ..plan.discovery import SELFTEST
    from ..report.cells import plain
    from ..report.progress import say_failures, show_progress
    from ..report.table import Table
    from ..report.terminal import lay_out, wrapped
    from ..results.folder import new_folder, refuse_earlier_run
    from ..run.servers import ForkServers
    from ..selftest.findings import plan_selftest, run_selftest

    with ForkServers() as servers:
        plans = plan_selftest(Request(SELFTEST, device=device, threads=threads, rounds=rounds), servers)
        folder = out or new_folder(SELFTEST)
        for plan in plans:
            refuse_earlier_run(folder / plan.preset, can_resume=False)
        with show_progress(live=True) as progress:
            checks, warnings = run_selftest(plans, servers, folder, progress)
    rows = [[check.name, "passed" if check.passed else "FAILED", plain(check.detail)] for check in checks]
    print(lay_out(Table("", ["test", "result", "what was seen", ""], rows, 4)), end="\n\n")
    for warning in warnings:
        print(wrapped(warning, "warning: "))
    print(f"Its three runs are in {folder}", flush=True)
    sys.exit(say_failures([check.name for check in checks if not check.passed]))
