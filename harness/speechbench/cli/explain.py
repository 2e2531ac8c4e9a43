"""`speechbench explain`."""

from pathlib import Path
from typing import Annotated

import typer

from ..contract.errors import UsageError, unknown_name
from .flags import Texts


def explain(
    results: Annotated[
        Path, typer.Argument(help="A results.json, or its folder. A run with --profile gives more evidence.")
    ],
    backend: Annotated[
        Texts, typer.Option(metavar="LABEL", help="Explain only this backend, even if it is faster than the baseline.")
    ] = None,
) -> None:
    """Rank the reasons why a backend is slower than the baseline, with the evidence."""
    from ..report.explanation import render_explanation
    from ..results.storage import load_results

    loaded = load_results(results)
    if not loaded.plan.mode.has_times:
        raise UsageError(f"{results} holds {loaded.plan.mode.contents}, which has no times to explain.")
    labels = dict.fromkeys(row.backend for row in loaded.results)
    for label in sorted(set(backend or ()) - labels.keys()):
        raise unknown_name("backend label", label, labels)
    print(render_explanation(loaded, backend or ()), end="")
