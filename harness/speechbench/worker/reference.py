"""The float64 answers, and eager torch's error in half precision. Both are cached by workload and inputs."""

from __future__ import annotations

import contextlib
import hashlib
import inspect
import io
import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Callable

import numpy as np
import torch

from ..contract.backend import DTYPES, Arrays
from ..contract.device import Device
from ..contract.suite import stored_data
from ..contract.workload import Workload, frozen_random
from ..io.files import cache_folder, write_atomically
from ..process.channel import Activity, Heartbeat
from .inputs import ROTATION, UNSEEN, digest
from .loading import load_attribute, load_workload

_CACHE_BYTES = 4 * 2**30
# Another run may be using anything newer.
_KEEP_FOR_S = 24 * 3600


def make_references(
    heartbeat: Heartbeat,
    workload: str,
    version: int,
    case: Mapping[str, Any],
    precision: str,
    device: str,
    scratch: str | None = None,
) -> dict[str, Any]:
    """A validation gives a `scratch` folder in place of the cache, so that this torch really computes them."""
    loaded = load_workload(workload, case)
    settings = [sorted(case["params"].items()), stored_data(case["data"])]
    identity = [workload, version, _source_digest(load_attribute(workload)), settings, digest(loaded.weights())]
    folder = Path(scratch) if scratch else cache_folder("references")
    folder.mkdir(exist_ok=True)

    def exact(inputs: Arrays) -> tuple[Path, Arrays]:
        heartbeat.beat(Activity.REFERENCE, "the float64 reference")
        file = folder / f"{hashlib.sha256(repr([*identity, digest(inputs)]).encode()).hexdigest()[:32]}.npz"
        return file, _cached(file, loaded.reference, inputs, torch.float64, torch.device("cpu"))

    item_files = [str(exact(spot_item(loaded.inputs(batch, 0), batch))[0]) for batch in range(1, loaded.batches)]
    files, found = [], {}
    anchor: dict[str, float] = {}
    for variant in ROTATION if scratch else (*ROTATION, UNSEEN):
        inputs = loaded.inputs(0, variant)
        file, expected = exact(inputs)
        files.append(str(file))
        if variant == 0 and scratch:
            found = fingerprints(expected)
        if precision in DTYPES and precision != "fp32":
            heartbeat.beat(Activity.REFERENCE, f"eager torch's step in {precision}")
            file = folder / f"{file.stem}-{precision}-{device.replace(':', '')}-{torch.__version__}.npz"
            # The worst of the variants, since a backend is checked on all of them.
            for name, error in _cached(file, _eager_errors, loaded, inputs, expected, precision, device).items():
                anchor[name] = max(anchor.get(name, 0.0), float(error))
    _prune(folder)
    return {"files": files, "item_files": item_files, "anchor": anchor, "fingerprints": found}


def golden_values(heartbeat: Heartbeat, workload: str, case: Mapping[str, Any]) -> dict[str, list[float]]:
    heartbeat.beat(Activity.REFERENCE, "the float64 reference")
    loaded = load_workload(workload, case)
    return fingerprints(loaded.reference(loaded.inputs(0, 0), torch.float64, torch.device("cpu")))


def fingerprints(outputs: Arrays) -> dict[str, list[float]]:
    return {name: _fingerprint(array) for name, array in outputs.items()}


def _fingerprint(array: Any) -> list[float]:
    """Its norm, and its sums under two fixed sets of random signs. An error in any entry shows in both."""
    values = np.asarray(array).ravel()
    values = np.concatenate([values.real, values.imag]) if np.iscomplexobj(values) else values.astype(np.float64)
    signs = 2 * frozen_random("fingerprint").randint(0, 2, (2, len(values)), dtype=np.int8) - 1
    return [math.sqrt(np.square(values).sum()), *(float((values * each).sum()) for each in signs)]


def spot_item(arrays: Arrays, batch: int) -> Arrays:
    """The one item of a later batch that is checked. Whole references would take longer than the run."""
    return {name: array[[batch % len(array)]] for name, array in arrays.items()}


def load_reference(file: str | Path) -> Arrays:
    with np.load(file, allow_pickle=False) as archive:
        return dict(archive)


def _eager_errors(workload: Workload, inputs: Arrays, expected: Arrays, precision: str, device: str) -> Arrays:
    eager = workload.reference(inputs, getattr(torch, DTYPES[precision]), Device(device).torch_device)
    errors = workload.checker().eager_errors(eager, expected)
    # Where eager torch overflows it is no yardstick, and must not excuse any error.
    return {name: np.array(error) for name, error in errors.items() if math.isfinite(error)}


def _cached(file: Path, compute: Callable[..., Arrays], *arguments: Any) -> Arrays:
    with contextlib.suppress(Exception):  # Missing or damaged: the archive has a checksum for each array.
        arrays = load_reference(file)
        file.touch()
        return arrays
    arrays = compute(*arguments)
    content = io.BytesIO()
    save: Any = np.savez
    save(content, **arrays)
    write_atomically(file, content.getvalue())
    return arrays


def _source_digest(workload: type) -> str:
    """Of the code beside the workload, so that an edit never meets the answers from before it."""
    folder = Path(inspect.getfile(workload)).parent
    patterns = ("*.py", "*/*.py") if (folder.parent / "__init__.py").exists() else (f"{folder.name}/*.py",)
    files = sorted(file for pattern in patterns for file in folder.parent.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _prune(folder: Path) -> None:
    with contextlib.suppress(OSError):
        total = 0
        for used, size, file in sorted((f.stat().st_mtime, f.stat().st_size, f) for f in folder.iterdir())[::-1]:
            total += size
            if total > _CACHE_BYTES and time.time() - used > _KEEP_FOR_S:
                file.unlink()
