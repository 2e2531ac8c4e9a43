"""The `speechbench` command. A verb imports what it needs only when it runs, so that `--help` is instant."""

from __future__ import annotations

import io
import signal
import sys
from typing import Annotated

import typer

from .. import __version__
from ..contract.errors import UsageError
from .compare import compare
from .doctor import doctor
from .golden import golden
from .list import list_suites
from .report import report
from .run import run
from .selftest import selftest
from .validate import validate

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.command()(run)
app.command()(validate)
app.command()(compare)
app.command()(report)
app.command("list")(list_suites)
app.command()(doctor)
app.command()(selftest)
app.command()(golden)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"speechbench {__version__}")
        raise typer.Exit


@app.callback()
def _speechbench(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Benchmarks for speech models whose numbers can be believed."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # An ASCII locale must not cost the report.
    # A batch system's or a terminal's way of ending a job gets the orderly stop that Ctrl-C gets.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="speechbench")
    except UsageError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.", file=sys.stderr)
        sys.exit(2)
