"""`speechbench list`."""

from typing import Annotated, Optional

import typer


def list_suites(suite: Annotated[Optional[str], typer.Argument(help="Show this suite only.")] = None) -> None:
    """Show suites, presets, parameters and backends, with what is missing and how to get it."""
    from ..plan.discovery import load_suite, suite_names
    from ..run.servers import ForkServers
    from .catalogue import describe_suite

    suites = [load_suite(name) for name in ([suite] if suite else suite_names())]
    with ForkServers() as servers:
        print("\n\n".join(describe_suite(each, servers) for each in suites))
