"""Loads the table that the `shapes` parameter names. Each row is one utterance's frames (T) and labels (U)."""

from __future__ import annotations

import functools
import json
import os
from importlib.resources import files
from pathlib import Path

from speechbench import UsageError, frozen_random
from speechbench.io import checked_download, read_table

from ..tensor_files import load_tensors
from .batching import Shape

LIBRISPEECH_URL = (
    "https://raw.githubusercontent.com/csukuangfj/transducer-loss-benchmarking/"
    "8373897fd86a64425baa198247cde439f10b1bd2/shape_info.pt"
)
LIBRISPEECH_SHA256 = "722d05e6d80af619fae90459fe71a02423fdc57a29454821d94638c808d25891"
# This is eleven hours at 25 frames per second. A larger number is probably samples or milliseconds, given by mistake.
_LONGEST = 1_000_000
MOST_ROWS = 50_000_000


def load_shapes(source: str) -> list[Shape]:
    if source == "drawn":
        return _drawn()
    if source == "drawn-short":
        return [(frames // 10, max(labels // 10, 1)) for frames, labels in _drawn()]
    path = _download_librispeech() if source == "librispeech" else Path(source)
    status = path.stat()
    return _read_file(path, (status.st_mtime_ns, status.st_size))


@functools.cache
def _drawn() -> list[Shape]:
    """Draw seeded random rows with LibriSpeech's distribution of lengths. None of them is a real utterance."""
    import numpy as np

    figures = json.loads((files("speechbench_data.rnnt") / "librispeech-shape-statistics.json").read_text())
    # With this seed the first two rows, which the `quick` preset uses, are a typical utterance and a shorter one.
    generator = frozen_random("rnnt shapes", 4)
    ranks = generator.uniform(0, 100, figures["utterances"])
    frames = np.interp(ranks, figures["percentiles"], figures["frames"]).round().astype(int)
    band = np.digitize(frames, figures["frame_band_edges"])
    mean = np.take(figures["labels_per_frame_mean"], band)
    deviation = np.take(figures["labels_per_frame_deviation"], band)
    labels = (frames * generator.normal(mean, deviation)).round().clip(figures["fewest_labels"], figures["most_labels"])
    return list(zip(frames.tolist(), labels.astype(int).tolist()))


def _download_librispeech() -> Path:
    url = os.environ.get("SPEECHBENCH_LIBRISPEECH_URL") or LIBRISPEECH_URL
    try:
        return checked_download(url, LIBRISPEECH_SHA256, max_bytes=2**24)
    except UsageError as error:
        raise UsageError(
            f"{error} Give a copy as shapes=FILE.pt, or use shapes=drawn, which needs no network."
        ) from error


@functools.lru_cache(maxsize=4)
def _read_file(path: Path, version: object) -> list[Shape]:
    """This is cached because every case of a sweep asks for it. `version` renews the cache when the file changes."""
    table = _read_tensor(path) if path.suffix.lower() in (".pt", ".pth") else _read_text(path)
    if not table:
        raise UsageError(f"{path} has no rows.")
    return table


def _read_text(path: Path) -> list[Shape]:
    table: list[Shape] = []
    known: dict[Shape, Shape] = {}  # Equal shapes share one tuple, so that millions of rows fit in memory.
    for record in read_table(path, ("T", "U")):
        shape = (record.whole_number("T"), record.whole_number("U"))
        if cause := impossible(*shape):
            raise record.error(cause)
        if len(table) == MOST_ROWS:
            raise UsageError(f"{path} has more than the limit of {MOST_ROWS:,} rows.")
        table.append(known.setdefault(shape, shape))
    return table


def _read_tensor(path: Path) -> list[Shape]:
    import torch

    tensor = load_tensors(path)
    if not isinstance(tensor, torch.Tensor) or tensor.ndim != 2 or tensor.shape[1] != 2 or tensor.is_complex():
        found = f"shape {tuple(tensor.shape)}" if isinstance(tensor, torch.Tensor) else f"a {type(tensor).__name__}"
        raise UsageError(f"{path} must hold one tensor of shape (utterances, 2), with T and U, not {found}.")
    if len(tensor) > MOST_ROWS:
        raise UsageError(f"{path} has more than the limit of {MOST_ROWS:,} rows.")
    rows = tensor.tolist()
    for number, (frames, labels) in enumerate(rows, start=1):
        if cause := impossible(frames, labels):
            raise UsageError(f"{path}, row {number}: {cause}.")
    return [(int(frames), int(labels)) for frames, labels in rows]


def impossible(frames: float, labels: float) -> str | None:
    """Say why no utterance can have this T and U. Return None if one can."""
    for name, value, least in (("T", frames, 1), ("U", labels, 0)):
        if not least <= value <= _LONGEST or value != int(value):
            return f"{name} is {value}, and must be a whole number from {least} to {_LONGEST:,}"
    return None
