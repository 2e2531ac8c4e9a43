"""`speechbench validate`."""

import sys
from typing import Annotated

import typer
from typer import Option

from ..plan.request import Request
from .flags import BackendOptions, DeviceName, Dtype, Large, MemoryLimit, Out, Texts, Threads, Timeout


def validate(
    suite: Annotated[str, typer.Argument(help="A suite's name, or all.")],
    backend: Annotated[
        Texts,
        Option(metavar="SPEC", help="A backend to check, as [LABEL=]NAME[@PYTHON]. Default: the suite's own list."),
    ] = None,
    option: BackendOptions = None,
    device: DeviceName = None,
    dtype: Dtype = None,
    threads: Threads = None,
    case: Annotated[
        Texts, Option(metavar="NAME", help="Check only this conformance case. The flag can be repeated.")
    ] = None,
    large: Large = False,
    timeout: Timeout = None,
    memory_limit: MemoryLimit = None,
    out: Out = None,
) -> None:
    """Check that a backend's answers are right, and that its device can be timed and measured."""
    from ..analysis.conformance import validation_failures
    from ..plan.conformance import build_validation
    from ..report.progress import say_failures
    from ..results.folder import new_folder, refuse_earlier_run
    from ..run.servers import ForkServers
    from .running import run_showing_progress, show_results

    request = Request(
        suite,
        backends=backend or (),
        options=option or (),
        device=device,
        dtype=dtype,
        threads=threads,
        timeout=timeout,
        memory_limit=memory_limit,
    )
    if out:
        refuse_earlier_run(out, can_resume=False)
    with ForkServers() as servers:
        plan = build_validation(request, servers, case or (), large)
        folder = out or new_folder(suite, "validation")
        results = run_showing_progress(plan, servers, folder)
    show_results(results, folder)
    sys.exit(say_failures(validation_failures(results)))
