"""Reading delimited text as people and spreadsheets save it. Nothing is guessed, and nothing dropped silently."""

from __future__ import annotations

import codecs
import contextlib
import csv
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .errors import UsageError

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
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            raise self.error(f"{column} is {text!r}, which may be thousands or decimals; write digits only")
        is_number = re.fullmatch(r"[+-]?\d{1,15}([.,]\d*)?([eE][+-]?\d{1,2})?", text)
        if not (is_number and (value := float(text.replace(",", "."))).is_integer()):
            raise self.error(f"{column} must be a whole number, not {text!r}")
        return int(value)


def read_table(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Record]:
    """The rows under the first line that names all of `columns`, in any order and letter case."""
    with open_text(path) as text:
        lines = iter(text)
        header_line, delimiter, header = _find_header(path, lines, columns, optional)
        present = [column for column in (*columns, *optional) if _name(column) in header]
        yield from _records(path, lines, header_line, delimiter, header, present)


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """In UTF-8, -16 or -32, gzipped or not. Bytes that are none of these become surrogates."""
    try:
        with path.open("rb") as file:
            raw = io.BufferedReader(gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == b"\x1f\x8b" else file
            yield io.TextIOWrapper(raw, encoding=_encoding(raw.peek(4096)), newline="", errors="surrogateescape")
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if 4 * start.count(0) > len(start):
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    return "utf-8-sig"


def _split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    stripped = (line.strip() for line in lines) if delimiter == " " else lines
    # Strict, since an unclosed quotation mark would otherwise swallow every row after it.
    return csv.reader(stripped, delimiter=delimiter, skipinitialspace=True, strict=True)


def _name(cell: str) -> str:
    return cell.strip().lstrip("#\ufeff").strip().casefold().replace(" ", "_").replace("-", "_")


def _find_header(
    path: Path, lines: Iterator[str], columns: Sequence[str], optional: Sequence[str]
) -> tuple[int, str, list[str]]:
    wanted, known = {_name(column) for column in columns}, {_name(column) for column in (*columns, *optional)}
    for number, line in enumerate(itertools.islice(lines, _HEADER_WITHIN_LINES), start=1):
        for delimiter in _DELIMITERS:
            try:
                header = [_name(cell) for cell in next(_split([line], delimiter), [])]
            except csv.Error:
                continue
            # With spaces between them, the names could also be words of a title.
            if wanted <= set(header) and (delimiter != " " or set(header) <= known):
                for column in (*columns, *optional):
                    if header.count(_name(column)) > 1:
                        raise UsageError(f"{path}, line {number}: two columns are called {column}.")
                return number, delimiter, header
    raise UsageError(f"{path} has no header line with the columns {' and '.join(columns)}.")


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
            if not any(cells) or [_name(cell) for cell in cells] == header:  # Joined files repeat their header.
                continue
            record = Record(path, line, {column: cells[at] for column, at in places.items() if at < len(cells)})
            if any(cells[len(header) :]) or len(record.cells) < len(places):
                raise record.error(f"it has {len(cells)} cells, and the header has {len(header)}")
            if _SUMMARY_CELL.fullmatch(cells[0]):
                raise record.error(f"this row, {cells[0]!r}, seems to sum up the others; take it out")
            yield record
    except csv.Error as error:
        raise UsageError(f"{path}, line {line}: a quotation mark is misplaced or never closed ({error}).") from None
