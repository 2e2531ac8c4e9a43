"""What an interpreter has: versions, devices, and the flags that change numerics."""

from __future__ import annotations

import contextlib
import platform
from functools import reduce
from typing import Any

import numpy as np
import torch

from ...contract.device import Device, device_count, device_types
from ...protocol import InterpreterFacts

_NUMERIC_FLAGS = {
    "any": ("mkldnn.enabled", "mkldnn.matmul.fp32_precision"),
    "cuda": (
        "cuda.matmul.allow_tf32",
        "cuda.matmul.fp32_precision",
        "cuda.matmul.allow_fp16_reduced_precision_reduction",
        "cuda.matmul.allow_bf16_reduced_precision_reduction",
        "cudnn.allow_tf32",
        "cudnn.benchmark",
        "cudnn.deterministic",
    ),
}


def describe_interpreter() -> InterpreterFacts:
    types = device_types()
    devices = {}
    for device_type in [*types[1:], "cpu"]:
        count = device_count(device_type)
        for name in [device_type] if count == 1 else [f"{device_type}:{index}" for index in range(count)]:
            devices[name] = Device(name).describe()
    toolkits = {"ROCm": "hip", "CUDA": "cuda", "oneAPI": "xpu"}
    built_for = [f"{name} {version}" for name, key in toolkits.items() if (version := getattr(torch.version, key, ""))]
    return InterpreterFacts(**versions(), toolkit=next(iter(built_for), None), devices=devices, device_types=types)


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), "torch": str(torch.__version__), "numpy": np.__version__}


def numeric_flags(device: Device) -> dict[str, Any]:
    flags: dict[str, Any] = {"deterministic_algorithms": torch.are_deterministic_algorithms_enabled()}
    # Each torch has some of these, and raises on reading an old one after a new one was set.
    with contextlib.suppress(RuntimeError):
        flags["float32_matmul_precision"] = torch.get_float32_matmul_precision()
    for name in (*_NUMERIC_FLAGS["any"], *_NUMERIC_FLAGS.get(device.type, ())):
        with contextlib.suppress(AttributeError, AssertionError, RuntimeError):
            flags[name] = reduce(getattr, name.split("."), torch.backends)
    return flags
