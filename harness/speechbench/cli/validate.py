"""`speechbench validate`."""

import sys
from typing import Annotated

import typer
from typer import Option

from ..plan.request import Request
from .flags import BackendOptions, DeviceName, Dtype, Large, MemoryLimit, Out, Texts, Threads, Timeout


def validate(
    suite: Annotated[str, typer.Argument(help="A suite's name, or all.")],
    backend: Annotated[Texts, Option(metavar="SPEC", help="[LABEL=]NAME[@PYTHON]. Default: the suite's.")] = None,
    option: BackendOptions = None,
    device: DeviceName = None,
    dtype: Dtype = None,
    threads: Threads = None,
    case: Annotated[Texts, Option(metavar="NAME", help="Only this case.")] = None,
    large: Large = False,
    timeout: Timeout = None,
    memory_limit: MemoryLimit = None,
    out: Out = None,
) -> None:
    """Check a backend's answers on a suite's conformance cases, and the device's wait and memory probe."""
    from ..analysis.conformance import validation_failures
    from ..plan.conformance import build_validation
    from ..report import render
    from ..report.progress import say_failures, show_progress
    from ..results.folder import new_folder, refuse_earlier_run
    from ..run.servers import ForkServers
    from ..run.validation import run_validation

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
    with ForkServers() as hosts:
        plan = build_validation(request, hosts, case or (), large)
        folder = out or new_folder(suite, "validation")
        with show_progress(live=True) as progress:
            results = run_validation(plan, hosts, folder, progress)
    print(render(results, "table"))
    print(f"Reports are in {folder}: junit.xml, report.html, report.md, results.csv, results.json, logs/", flush=True)
    sys.exit(say_failures(validation_failures(results)))
