"""Cells of text in aligned columns, for the terminal and for Markdown."""

from __future__ import annotations

from collections.abc import Sequence

import tabulate

# By default tabulate pads each header by two characters, which would make the results too wide for a terminal.
tabulate.MIN_PADDING = 0


def grid(header: Sequence[str], rows: Sequence[Sequence[str]], flush_right: range, style: str) -> str:
    alignment = ["right" if index in flush_right else "left" for index in range(len(header))]
    return tabulate.tabulate(rows, header, style, colalign=alignment if rows else None, disable_numparse=True)
