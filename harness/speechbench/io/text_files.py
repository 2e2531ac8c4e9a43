"""Reading text in whatever encoding and packing it was saved, within limits."""

from __future__ import annotations

import codecs
import contextlib
import functools
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ..contract.errors import UsageError

#: In characters. A small gzip file can hold a line that would fill the memory.
LONGEST_LINE = 2**26


def read_lines(path: Path) -> Iterator[str]:
    with open_text(path) as text:
        for number, line in enumerate(iter(functools.partial(text.readline, LONGEST_LINE), ""), start=1):
            if len(line) == LONGEST_LINE:
                raise UsageError(f"{path}, line {number} is longer than the limit of {LONGEST_LINE:,} characters.")
            yield line


def read_whole(path: Path, most: int) -> str:
    """`most` is in characters."""
    with open_text(path) as text:
        content = text.read(most + 1)
    if len(content) > most:
        raise UsageError(f"{path} is longer than the limit of {most:,} characters.")
    return content


def decimal(text: str) -> float:
    """With a decimal point or a decimal comma. Raises `ValueError`."""
    return float(text.replace(",", ".").replace("_", "?"))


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
