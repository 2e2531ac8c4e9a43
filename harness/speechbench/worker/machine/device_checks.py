"""Proof that a device's wait and its memory probe work."""

from __future__ import annotations

import torch

from ...contract.device import Device
from ...protocol import CheckDevice, CheckResult
from ...units import format_seconds, format_size
from ..timing import now
from .memory import measure_peak

_WORK_S = 0.1
_MOST_PRODUCTS = 4096
_TRIALS = 3
_BLOCK_BYTES = 256 * 2**20
_PROBE_WITHIN = 0.05


def check_device(request: CheckDevice) -> list[CheckResult]:
    device = Device(request.device)
    return [
        CheckResult(f"{device.name}: waits", *check_wait(device)),
        CheckResult(f"{device.name}: memory probe", *check_memory_probe(device)),
    ]


def check_wait(device: Device) -> tuple[bool, str]:
    """Reading a value back cannot return early, so it shows whatever work the wait has left."""
    size = 512 if device.is_cpu else 4096
    matrix = torch.full((size, size), 1 / size, device=device.torch_device)

    def trial(products: int) -> tuple[float, float, float]:
        start, result = now(), matrix
        for _ in range(products):
            result = result @ matrix
        queued = now()
        device.synchronize()
        waited = now()
        result[0, 0].item()
        return queued - start, waited - start, now() - waited

    trial(1)
    products = 1
    while products < _MOST_PRODUCTS and sum(trial(products)[1:]) < _WORK_S:
        products *= 2
    queued_s, waited_s, read_s = min((trial(products) for _ in range(_TRIALS)), key=lambda times: times[2])
    times = map(format_seconds, (queued_s, waited_s, read_s))
    detail = "the calls returned after {}, the wait after {}, and a read then took {}".format(*times)
    return read_s < max(1e-3, waited_s / 10), detail


def check_memory_probe(device: Device) -> tuple[bool, str]:
    torch.ones(2**20, dtype=torch.uint8, device=device.torch_device)  # Its first use starts threads and loads code.
    with measure_peak(device) as peak:
        block = torch.ones(_BLOCK_BYTES, dtype=torch.uint8, device=device.torch_device)
        device.synchronize()
    del block
    if peak.added_bytes is None:
        return True, "this device reports no memory, so rows will say unknown"
    detail = f"a block of {format_size(_BLOCK_BYTES)} reads as {format_size(peak.added_bytes)}"
    return abs(peak.added_bytes / _BLOCK_BYTES - 1) <= _PROBE_WITHIN, detail
