"""`speechbench report`."""

import sys
from pathlib import Path
from typing import Annotated, Optional

import typer


def report(
    results: Annotated[
        list[Path], typer.Argument(help="A results.json, or its folder. Several runs are shown in one table.")
    ],
    format_name: Annotated[
        Optional[str],
        typer.Option("--format", metavar="F", help="The format: table (default), markdown, csv, html or issue."),
    ] = None,
    out: Annotated[
        Optional[Path],
        typer.Option(metavar="PATH", help="The file to write; without --format, a folder for all three reports."),
    ] = None,
) -> None:
    """Render a run's reports again, or one table of several runs, from results.json alone."""
    from ..contract.errors import UsageError, unknown_name
    from ..io.files import write_atomically
    from ..report import FILES, FORMATS, render
    from ..report.overview import render_overview, run_names
    from ..results.storage import FILE_NAME, load_results

    if format_name is not None and format_name not in FORMATS:
        raise unknown_name("format", format_name, FORMATS)
    runs = dict(zip(run_names(results), [load_results(path) for path in results]))

    def text(name: str) -> str:
        return render_overview(runs, name) if len(runs) > 1 else render(next(iter(runs.values())), name)

    if out is None:
        if format_name in (None, "table"):
            print(text("table"), end="")
        else:  # These are files, whatever the terminal's encoding is.
            sys.stdout.buffer.write(text(str(format_name)).encode(errors="backslashreplace"))
        return
    if format_name is None:
        files = {name: out / file for name, file in FILES.items()}
    else:
        files = {
            format_name: out / {**FILES, "issue": "issue.md"}.get(format_name, "report.txt") if out.is_dir() else out
        }
    for name, file in files.items():
        if file.name == FILE_NAME or (file.exists() and any(map(file.samefile, results))):
            raise UsageError(f"--out {out} would write over a results file.")
        if len(runs) > 1 and file.exists() and (file.parent / FILE_NAME).exists():
            raise UsageError(f"--out {out} would write over one run's own {file.name}.")
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, text(name))
