"""`speechbench repro`."""

import sys
from typing import Annotated, Optional

import typer
from typer import Option

from ..plan.request import Request
from .flags import BackendOptions, DeviceName, MemoryLimit, Out, Rounds, Texts, Threads, Timeout


def repro(
    target: Annotated[
        str,
        typer.Argument(
            metavar="NAME|RESULTS", help="The name of a known report, or the path of someone's results.json."
        ),
    ],
    preset: Annotated[
        Optional[str], Option(metavar="P", help="For a known report, the size to run it at: quick, full or smoke.")
    ] = None,
    backend: Annotated[
        Texts,
        Option(metavar="SPEC", help="For a results file, your copy of a backend file or interpreter that it names."),
    ] = None,
    option: BackendOptions = None,
    settings: Annotated[
        Texts, Option("--set", metavar="KEY=V", help="For a results file, your copy of a data file that it names.")
    ] = None,
    device: DeviceName = None,
    threads: Threads = None,
    rounds: Rounds = None,
    timeout: Timeout = None,
    memory_limit: MemoryLimit = None,
    out: Out = None,
) -> None:
    """Reproduce a known performance report, or repeat someone else's run on this machine."""
    from .reproducing import reproduce_request

    request = Request(
        target,
        preset=preset,
        backends=backend or (),
        options=option or (),
        settings=settings or (),
        device=device,
        threads=threads,
        rounds=rounds,
        timeout=timeout,
        memory_limit=memory_limit,
    )
    sys.exit(reproduce_request(request, out))
