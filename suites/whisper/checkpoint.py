"""Reading the hub's weight files. Written out, since a worker may have only torch and numpy."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from speechbench import UsageError
from speechbench.contract.backend import Arrays

from ..tensor_files import load_tensors

_LONGEST_HEADER = 100_000_000
_DTYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def weight_files(folder: Path) -> list[Path]:
    """One file or all of its shards. Empty if any is missing."""
    for name in ("model.safetensors", "pytorch_model.bin"):
        names = {name}
        with contextlib.suppress(OSError, ValueError, KeyError):
            names = set(json.loads((folder / f"{name}.index.json").read_bytes())["weight_map"].values())
        if all((folder / each).is_file() for each in names):
            return sorted(folder / each for each in names)
    return []


def check_weight_files(folder: Path) -> None:
    for file in weight_files(folder):
        if file.suffix == ".safetensors":
            _read_header(file)


def read_weights(folder: Path) -> Arrays:
    """In float32, by the hub's names."""
    weights: Arrays = {}
    for file in weight_files(folder):
        weights |= _read_safetensors(file) if file.suffix == ".safetensors" else _read_pickle(file)
    return weights


def _read_header(file: Path) -> tuple[int, dict[str, Any]]:
    with file.open("rb") as stream, contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        length = int.from_bytes(stream.read(8), "little")
        header = json.loads(stream.read(min(length, _LONGEST_HEADER)))
        header.pop("__metadata__", None)
        for name, entry in header.items():
            if entry["dtype"] not in _DTYPES:
                raise UsageError(f"{file} holds {name} as {entry['dtype']}; quantised checkpoints cannot be read.")
        if 8 + length + max(entry["data_offsets"][1] for entry in header.values()) <= file.stat().st_size:
            return 8 + length, header
    raise UsageError(f"{file} is damaged or cut short. Delete it, and fetch it again.")


def _read_safetensors(file: Path) -> Arrays:
    start, header = _read_header(file)
    weights = {}
    for name, entry in header.items():
        dtype, (begin, end) = np.dtype(_DTYPES[entry["dtype"]]), entry["data_offsets"]
        array = np.fromfile(file, dtype, (end - begin) // dtype.itemsize, offset=start + begin)
        if entry["dtype"] == "BF16":  # The upper half of a float32.
            array = (array.astype(np.uint32) << 16).view(np.float32)
        weights[name] = array.astype(np.float32, copy=False).reshape(entry["shape"])
    return weights


def _read_pickle(file: Path) -> Arrays:
    return {name: each.float().numpy() for name, each in load_tensors(file).items()}
