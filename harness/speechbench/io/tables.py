"""Reading delimited text as people and spreadsheets save it. Nothing is guessed, and nothing dropped silently."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Union

from ..contract.errors import UsageError
from .text_files import open_text, read_lines

__all__ = ["Record", "open_text", "read_table"]

_DELIMITERS = ",;\t| "
_HEADER_WITHIN_LINES = 100
_SUMMARY_CELL = re.compile(r"(grand |sub)?(total|sum|mean|average)s?:?", re.IGNORECASE)


@dataclass(frozen=True)
class Record:
    """One row, with the cells of the wanted columns."""

    path: Path
    line: int
    cells: dict[str, str]

    def error(self, cause: str) -> UsageError:
        return UsageError(f"{self.path}, line {self.line}: {cause}.")

    def whole_number(self, column: str) -> int:
        text = self.cells[column]
        if text.isdecimal() and len(text) < 16:
            return int(text)
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            raise self.error(f"{column} is {text!r}, which may be thousands or decimals; write digits only")
        is_number = re.fullmatch(r"[+-]?\d{1,15}([.,]\d*)?([eE][+-]?\d{1,2})?", text)
        if not (is_number and (value := float(text.replace(",", "."))).is_integer()):
            raise self.error(f"{column} must be a whole number, not {text!r}")
        return int(value)


#: A name, or several of which any one will do.
Column = Union[str, tuple[str, ...]]


def read_table(path: Path, columns: Sequence[Column], optional: Sequence[str] = ()) -> Iterator[Record]:
    """The rows under the first line that names all of `columns`, in any order and letter case."""
    wanted = [(column,) if isinstance(column, str) else column for column in columns]
    known = [*itertools.chain(*wanted), *optional]
    lines = read_lines(path)
    header_line, delimiter, header = _find_header(path, lines, wanted, known)
    yield from _records(path, lines, header_line, delimiter, header, [name for name in known if _name(name) in header])


def _split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    stripped = (line.strip() for line in lines) if delimiter == " " else lines
    # Strict, since an unclosed quotation mark would otherwise swallow every row after it.
    return csv.reader(stripped, delimiter=delimiter, skipinitialspace=True, strict=True)


def _name(cell: str) -> str:
    return cell.strip().lstrip("#\ufeff").strip().casefold().replace(" ", "_").replace("-", "_")


def _find_header(
    path: Path, lines: Iterator[str], wanted: Sequence[tuple[str, ...]], known: Sequence[str]
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(itertools.islice(lines, _HEADER_WITHIN_LINES), start=1):
        for delimiter in _DELIMITERS:
            try:
                header = [_name(cell) for cell in next(_split([line], delimiter), [])]
            except csv.Error:
                continue
            # With spaces between them, the names could also be words of a title.
            has_all = all(any(_name(name) in header for name in names) for names in wanted)
            if has_all and (delimiter != " " or set(header) <= set(map(_name, known))):
                for column in known:
                    if header.count(_name(column)) > 1:
                        raise UsageError(f"{path}, line {number}: two columns are called {column}.")
                return number, delimiter, header
    names = " and ".join(f"{first} (or {', '.join(others)})" if others else first for first, *others in wanted)
    raise UsageError(f"{path} has no header line with the columns {names}.")


def _records(
    path: Path, lines: Iterator[str], header_line: int, delimiter: str, header: list[str], columns: Sequence[str]
) -> Iterator[Record]:
    places = {column: header.index(_name(column)) for column in columns}
    line = header_line

    def counted() -> Iterator[str]:
        nonlocal line
        for text in lines:
            line += 1
            yield text

    try:
        for row in _split(counted(), delimiter):
            cells = [cell.strip().strip("\x1a") for cell in row]
            # Joined files repeat their header.
            if not any(cells) or (_name(cells[0]) == header[0] and [_name(cell) for cell in cells] == header):
                continue
            record = Record(path, line, {column: cells[at] for column, at in places.items() if at < len(cells)})
            if any(cells[len(header) :]) or len(record.cells) < len(places):
                raise record.error(f"it has {len(cells)} cells, and the header has {len(header)}")
            if _SUMMARY_CELL.fullmatch(cells[0]):
                raise record.error(f"this row, {cells[0]!r}, seems to sum up the others; take it out")
            yield record
    except csv.Error as error:
        raise UsageError(f"{path}, line {line}: a quotation mark is misplaced or never closed ({error}).") from None
