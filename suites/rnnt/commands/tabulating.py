"""`speechbench shapes`: streaming a corpus into a table."""

from __future__ import annotations

import csv
import itertools
import os
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from speechbench import UsageError
from speechbench.io.files import replacing
from speechbench.report.csv_rows import as_text

from ..batching import Shape
from ..shapes import MOST_ROWS, impossible
from .lengths import Lengths
from .profile import describe_table, find_oddities
from .utterances import Utterance, count_rows, read_utterances

_HEADER = "T,U,id\n"
_AT_ONCE = 4096
_ROWS_A_LINE = 50 * _AT_ONCE


def tabulate_corpus(source: str, out: Path | None, lengths: Lengths, batch_size: int, max_frames: int) -> str:
    """Returns the description. `out` appears only once all of the corpus has been read."""
    if out and out.exists() and not _is_a_table_of_ours(out):
        raise UsageError(f"--out {out} exists, and is no table that this command wrote. Choose another.")
    if out and out.suffix.lower() in (".pt", ".pth", ".gz"):
        raise UsageError(f"--out {out}: the table is plain CSV, so give it another suffix.")
    with tempfile.TemporaryDirectory(prefix="speechbench-") as scratch:
        file = out or Path(scratch) / "shapes.csv"
        with (
            replacing(file) as partial,
            partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as text,
        ):
            table, too_short, seconds = _write(source, lengths, text)
        oddities = find_oddities(table, too_short)
        names = _names(file, {index for oddity in oddities for index in oddity.examples})
    lines = [f"{len(table):,} utterances, {seconds / 3600:,.2f} hours. {lengths.describe()}"]
    lines.append(describe_table(table, oddities, names, batch_size, max_frames))
    return "\n\n".join(
        [*lines, f"Wrote {out}. To use it: --set shapes={out}" if out else "--out FILE.csv keeps the table."]
    )


def _is_a_table_of_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HEADER)) in (b"", _HEADER.encode())


def _write(source: str, lengths: Lengths, text: IO[str]) -> tuple[list[Shape], list[int], float]:
    """The table, the rows whose T was raised to 1, and the seconds in all."""
    table: list[Shape] = []
    known: dict[Shape, Shape] = {}  # Few shapes differ, so a row costs one pointer.
    too_short, seconds = [], 0.0
    text.write(_HEADER)
    writer = csv.writer(text, lineterminator="\n")
    for chunk in _chunks(source):
        for utterance, labels in zip(chunk, lengths.labels([each.text for each in chunk])):
            frames = lengths.frames(utterance.seconds)
            if frames < 1:
                too_short.append(len(table))
            shape = (max(frames, 1), labels)
            if shape not in known and (cause := impossible(*shape)):
                raise UsageError(f"{utterance.place}: {cause}. Is its duration in seconds?")
            table.append(known.setdefault(shape, shape))
            writer.writerow((*shape, as_text(utterance.name)))
            seconds += utterance.seconds
        if len(table) > MOST_ROWS:
            raise UsageError(f"{source} has more than the limit of {MOST_ROWS:,} utterances.")
    if not table:
        raise UsageError(f"{source} has no utterances.")
    return table, too_short, seconds


def _chunks(source: str) -> Iterator[list[Utterance]]:
    """Behind a progress bar or, without a terminal, a line now and then."""
    if not (source.startswith("hf:") or os.path.exists(source)):  # noqa: PTH110  Path's raises for a long name.
        raise UsageError(f"there is no file or folder {source}.")
    console, utterances, done = Console(stderr=True), read_utterances(source), 0
    columns = ("Reading", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_interactive) as bar:
        task = bar.add_task("", total=None if bar.disable else count_rows(source))
        while chunk := list(itertools.islice(utterances, _AT_ONCE)):
            yield chunk
            done += len(chunk)
            bar.update(task, completed=done)
            if bar.disable and done % _ROWS_A_LINE == 0:
                console.print(f"Read {done:,} utterances", highlight=False)


def _names(file: Path, indices: Collection[int]) -> dict[int, str]:
    """From the table again, so that millions of ids need not be kept."""
    with file.open(encoding="utf-8", newline="") as text:
        lines = enumerate(text, start=-1)
        return {index: next(csv.reader([line]))[2] for index, line in lines if index in indices}
