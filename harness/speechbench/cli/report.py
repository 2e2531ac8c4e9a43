"""`speechbench report`."""

import sys
from pathlib import Path
from typing import Annotated, Optional

import typer


def report(
    results: Annotated[Path, typer.Argument(help="A results.json, or the folder that holds one.")],
    format_name: Annotated[
        Optional[str], typer.Option("--format", metavar="F", help="table (default), markdown, csv or html.")
    ] = None,
    out: Annotated[
        Optional[Path],
        typer.Option(metavar="PATH", help="The file to write; without --format, a folder for all three reports."),
    ] = None,
) -> None:
    """Render a run's reports again, from its results.json alone."""
    from ..contract.errors import UsageError, unknown_name
    from ..files import write_atomically
    from ..report import FILES, FORMATS, render, write_reports
    from ..results.storage import FILE_NAME, load_results

    if format_name is not None and format_name not in FORMATS:
        raise unknown_name("format", format_name, FORMATS)
    loaded = load_results(results)
    if out is None:
        if format_name in FILES:  # These are files, whatever the terminal's encoding is.
            sys.stdout.buffer.write(render(loaded, format_name).encode())
        else:
            print(render(loaded, "table"), end="")
    elif format_name is None:
        out.mkdir(parents=True, exist_ok=True)
        write_reports(loaded, out)
    else:
        file = out / FILES.get(format_name, "report.txt") if out.is_dir() else out
        if file.name == FILE_NAME or (file.exists() and file.samefile(results)):
            raise UsageError(f"--out {out} would write over a results file.")
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, render(loaded, format_name))
