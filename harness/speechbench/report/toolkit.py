"""For a reproduction or a suite's own verb: formatting and figures that match the harness's own reports."""

from contextlib import AbstractContextManager

from ..analysis.explanation import operator_seconds, stage_seconds
from ..analysis.statistics import quantile_metrics
from . import cells, content
from .csv_rows import as_text
from .progress import say_failures, show_progress
from .table import Table
from .terminal import lay_out, wrapped

__all__ = [
    "Table",
    "as_text",
    "cells",
    "content",
    "lay_out",
    "operator_seconds",
    "plot_style",
    "quantile_metrics",
    "say_failures",
    "show_progress",
    "stage_seconds",
    "wrapped",
]


def plot_style() -> AbstractContextManager[None]:
    """A block in which matplotlib draws as it does for the reports."""
    from .plots import style  # matplotlib takes a second to import.

    return style()
