"""A stored reproduction as text and tables. Like all of results.json, it may come from anyone."""

from __future__ import annotations

from dataclasses import dataclass

from ..results.model import Exhibit, Reproduction
from .cells import plain
from .table import Table


@dataclass(frozen=True)
class Story:
    title: str
    reported: str
    tables: list[Table]
    verdict: str
    conclusion: list[str]


def story_of(reproduction: Reproduction | None) -> Story | None:
    if reproduction is None:
        return None
    return Story(
        plain(f"Reproducing {reproduction.name}"),
        plain(f"Reported: {reproduction.reported}"),
        [_table(exhibit) for exhibit in reproduction.exhibits if exhibit.rows],
        f"Conclusion: {reproduction.outcome}" if reproduction.outcome else "Conclusion",
        [plain(sentence) for sentence in reproduction.conclusion],
    )


def _table(exhibit: Exhibit) -> Table:
    header = [plain(name) for name in exhibit.header]
    rows = [[plain(cell) for cell in row[: len(header)]] for row in exhibit.rows if row]
    return Table(plain(exhibit.title), header, rows, exhibit.name_columns, plain(exhibit.caption))
