"""A table of text, which each format lays out in its own way."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    #: A row that is shorter than the header has a last cell that runs across the rest.
    rows: list[list[str]]
    #: The first columns hold names, and are set flush left.
    name_columns: int = 1
    caption: str = ""
