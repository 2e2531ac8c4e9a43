"""`speechbench audit`."""

import sys
from pathlib import Path
from typing import Annotated, Optional

import typer

from ..contract.errors import UsageError


def audit(
    script: Annotated[Path, typer.Argument(help="A Python script that times something.")],
    arguments: Annotated[
        Optional[list[str]], typer.Argument(metavar="[-- ARGS]", help="The arguments to pass to the script.")
    ] = None,
) -> None:
    """Run a timing script unchanged, and report the lines whose times cannot be believed."""
    import signal
    import subprocess
    import tempfile

    from ..audit.findings import read_findings

    if not script.is_file():
        raise UsageError(f"there is no script {script}.")
    with tempfile.NamedTemporaryFile(prefix="speechbench-") as file:
        process = subprocess.Popen([sys.executable, "-m", "speechbench.audit", file.name, script, *(arguments or ())])
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The terminal sends Ctrl-C to the script too.
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: process.send_signal(number))
        status = process.wait()
        findings = read_findings(Path(file.name))
    for each in findings:
        path = Path(each.file)
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        print(f"{shown}:{each.line}: {'note' if each.is_note else each.kind}: {each.message}")
    count = sum(not each.is_note for each in findings)
    failure = f" The script failed with status {status}, so it was audited only that far." if status else ""
    noun = "finding" if count == 1 else "findings"
    print(f"audit: {count or 'no'} {noun}.{failure}", file=sys.stderr)
    sys.exit((128 - status if status < 0 else status) or int(bool(count)))
