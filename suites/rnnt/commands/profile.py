"""Describes a table of shapes: its percentiles, the padding in each kind of batch, and its unusual utterances."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from speechbench.report.toolkit import Table, cells, lay_out

from ..batching import Batch, Shape, fixed_size_batches, padded_cells, padding_waste, sorted_batches

_PERCENTILES = (0, 1, 10, 25, 50, 75, 90, 99, 99.9, 100)
_EXAMPLES = 5
_BUCKETS = 30
# An outlier lies more than this many interquartile ranges beyond a quartile (Tukey's far fence).
_FENCE = 3.0


@dataclass(frozen=True)
class Oddity:
    """One kind of unusual utterance, and how many of them the corpus has."""

    title: str
    count: int
    #: The indices of the most extreme such rows, worst first.
    examples: list[int]


def find_oddities(table: Sequence[Shape], too_short: Sequence[int]) -> list[Oddity]:
    frames, labels = _columns(table)
    sizes, rates = frames * (labels + 1), labels / frames

    def oddity(title: str, is_odd: Any, badness: Any) -> Oddity:
        rows = np.flatnonzero(is_odd)
        return Oddity(title, len(rows), rows[np.argsort(-badness[rows], kind="stable")[:_EXAMPLES]].tolist())

    def fences(values: Any) -> tuple[float, float]:
        low, high = np.percentile(values, [25, 75])
        return low - _FENCE * (high - low), high + _FENCE * (high - low)

    slow, fast = fences(rates)
    return [
        oddity("U = 0", labels == 0, frames),
        oddity("U > T", labels > frames, rates),
        Oddity("too short for one frame, and given T = 1", len(too_short), list(too_short[:_EXAMPLES])),
        oddity("outliers in T", frames > fences(frames)[1], frames),
        oddity("outliers in U / T, high", rates > fast, rates),
        oddity("outliers in U / T, low", (rates < slow) & (labels > 0), -rates),
        oddity("the largest lattices", sizes >= np.sort(sizes)[-min(_EXAMPLES, len(sizes))], sizes),
    ]


def describe_table(
    table: Sequence[Shape], oddities: Sequence[Oddity], names: Mapping[int, str], batch_size: int, max_frames: int
) -> str:
    frames, labels = _columns(table)
    quantiles = []
    for name, form, values in (("T", "{:,}", frames), ("U", "{:,}", labels), ("U / T", "{:.2f}", labels / frames)):
        percentiles = np.percentile(values, _PERCENTILES, method="nearest")
        quantiles.append([name, *map(form.format, percentiles)])
    padding = []
    for method, batches in _batchings(table, min(batch_size, len(table)), max(max_frames, int(frames.max()))):
        largest = max(map(padded_cells, batches))
        padding.append([method, f"{len(batches):,}", f"{padding_waste(batches):.1%}", f"{largest:,}"])
    odd = []
    for oddity in oddities:
        examples = "; ".join(f"{names[index]} {table[index]}" for index in oddity.examples)
        odd.append([oddity.title, f"{oddity.count:,}", cells.plain(examples)])
    tables = [
        Table("", ["percentile", *(f"{each:g}" for each in _PERCENTILES)], quantiles),
        Table("", ["batching", "batches", "padding waste", "cells in the largest"], padding),
        Table("", ["utterances", "count", "the worst, by id (T, U)", ""], odd, 4),
    ]
    return "\n\n".join(map(lay_out, tables))


def _columns(table: Sequence[Shape]) -> tuple[Any, Any]:
    frames, labels = (np.fromiter((shape[axis] for shape in table), np.int64, len(table)) for axis in (0, 1))
    return frames, labels


def _batchings(table: Sequence[Shape], size: int, max_frames: int) -> Iterator[tuple[str, list[Batch]]]:
    generator, ordered = random.Random(0), sorted(table, key=lambda shape: -shape[0])
    yield f"{size} in the file's order", fixed_size_batches(table, size)
    yield f"{size} shuffled", fixed_size_batches(generator.sample(table, len(table)), size)
    width = max(len(table) // _BUCKETS // size, 1) * size
    buckets = (ordered[start : start + width] for start in range(0, len(table), width))
    mixed = [shape for bucket in buckets for shape in generator.sample(bucket, len(bucket))]
    yield f"{size} from one of {_BUCKETS} buckets by T", fixed_size_batches(mixed, size)
    yield f"{size} sorted by T", fixed_size_batches(ordered, size)
    yield f"sorted, at most {max_frames:,} frames", sorted_batches(ordered, max_frames)
