"""Reading files of tensors, without running any code that they may hold."""

from __future__ import annotations

import contextlib
import importlib.util
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from speechbench import Arrays, UsageError

_FLOAT_DTYPES = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16"}


def load_tensors(file: Path) -> Any:
    """Load what `torch.save` wrote, onto the CPU. Only tensors and plain values are accepted."""
    import torch

    try:
        with file.open("rb") as opened:
            is_zip = opened.read(4) == b"PK\x03\x04"
        # Before torch 2.6, a file in the older format, which is no zip, could get past weights_only (CVE-2025-32434).
        if is_zip or torch.__version__ >= "2.6":
            return torch.load(file, "cpu", weights_only=True)
    except Exception as error:
        cause = f"is damaged, or holds more than tensors and plain values and so is not loaded ({type(error).__name__})"
        raise UsageError(f"{file} {cause}.") from None
    raise UsageError(f"{file} is in an old format, which only torch 2.6 or later can read safely.")


def check_safetensors(file: Path) -> None:
    """Refuse a file that is damaged or quantised. This reads only its header, and does not import torch."""
    with _open_safetensors(file, "numpy") as opened:
        for name in opened.keys():  # noqa: SIM118  It is no dict.
            dtype = opened.get_slice(name).get_dtype()
            if dtype not in _FLOAT_DTYPES:
                raise UsageError(f"{file} holds {name} as {dtype}; quantised checkpoints cannot be read.")


def read_safetensors(file: Path) -> Arrays:
    """Return the file's tensors by name, in float32."""
    import torch

    if importlib.util.find_spec("safetensors") is None:
        return _read_with_torch_alone(file)
    check_safetensors(file)
    # numpy has no bfloat16, so torch reads them. Without the copy, a timed step might be the first to touch the disk.
    with _open_safetensors(file, "pt") as opened:
        names = opened.keys()
        return {name: opened.get_tensor(name).to(torch.float32, copy=True).numpy() for name in names}


def _read_with_torch_alone(file: Path) -> Arrays:
    """For a worker in an interpreter that has only torch and numpy. Planning has already checked the file."""
    import torch

    arrays = {}
    with file.open("rb") as opened:
        header = json.loads(opened.read(int.from_bytes(opened.read(8), "little")))
        header.pop("__metadata__", None)
        start = opened.tell()
        for name, entry in header.items():
            begin, end = entry["data_offsets"]
            opened.seek(start + begin)
            dtype = getattr(torch, _FLOAT_DTYPES[entry["dtype"]])
            values = torch.frombuffer(bytearray(opened.read(end - begin)), dtype=dtype)
            arrays[name] = values.float().reshape(entry["shape"]).numpy()
    return arrays


@contextlib.contextmanager
def _open_safetensors(file: Path, framework: str) -> Iterator[Any]:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(file, framework) as opened:
            yield opened
    except SafetensorError as error:
        raise UsageError(f"{file} is damaged or cut short ({error}). Delete it, and fetch it again.") from None
