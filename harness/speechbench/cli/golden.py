"""`speechbench golden`."""

from typing import Annotated

import typer

from .flags import Large


def golden(suite: Annotated[str, typer.Argument(help="A suite's name, or all.")], large: Large = False) -> None:
    """For a suite's author: compute the golden values of new conformance cases, or of a new version."""
    from ..plan.discovery import suite_names
    from ..report.progress import show_progress
    from ..run.golden import write_golden
    from ..run.servers import ForkServers

    with ForkServers() as servers:
        for name in suite_names() if suite == "all" else [suite]:
            with show_progress(live=True) as progress:
                file = write_golden(name, servers, progress, large)
            print(f"Wrote {file}")
