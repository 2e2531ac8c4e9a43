"""The device that a backend runs on. It is used through torch's module for its type, so that any vendor's works."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .errors import Unavailable, unknown_name

if TYPE_CHECKING:
    import torch

# In order of preference. ROCm builds of torch call their devices "cuda".
ACCELERATORS = ("cuda", "xpu", "mps")


class Device:
    """A torch device that is present on this machine and whose work can be waited for.

    The constructor raises `UsageError` for an unknown name and `Unavailable` for a device that is absent.
    """

    def __init__(self, name: str) -> None:
        import torch

        self.type, _, index = name.partition(":")
        known = device_types()
        if self.type not in known or (index and not index.isdecimal()):
            raise unknown_name("device", name, known)
        self.name = name
        self.torch_device: torch.device = torch.device(name)
        self.is_cpu = self.type == "cpu"
        self.module: Any = vars(torch).get(self.type, object())
        if self.is_cpu:
            return
        count = device_count(self.type)
        if int(index or 0) >= count:
            raise Unavailable(f"device {name} is not present: torch {torch.__version__} finds {count} of that type")
        if hasattr(self.module, "set_device"):
            # Waits, events and memory readers all act on the current device.
            self.module.set_device(int(index or 0))

    def synchronize(self) -> None:
        """Wait for all work on every stream of this device."""
        if not self.is_cpu:
            self.module.synchronize()

    def timing_event(self) -> Any:
        """Return a new event for timing on the device, or None if the device has no reliable events."""
        # MPS's events can block for ever in elapsed_time (pytorch/pytorch#196395).
        if self.type in ("cpu", "mps") or not hasattr(self.module, "Event"):
            return None
        return self.module.Event(enable_timing=True)

    @contextlib.contextmanager
    def profiler_range(self, name: str) -> Iterator[None]:
        """Show the block as a named range in torch's profiler and, on CUDA and ROCm, in NVTX."""
        import torch

        nvtx = torch.cuda.nvtx.range(name) if self.type == "cuda" else contextlib.nullcontext()
        with torch.profiler.record_function(name), nvtx:
            yield

    def describe(self) -> str:
        """Return the name of the hardware, or the device's type if torch does not know the name."""
        for owner, getter in ((self.module, "get_device_name"), (_mps_backend(self.type), "get_name")):
            if hasattr(owner, getter):
                return str(getattr(owner, getter)())
        return self.type


def _mps_backend(device_type: str) -> Any:
    import torch

    return torch.backends.mps if device_type == "mps" else None


def device_types() -> list[str]:
    """List the CPU, the usual accelerators, and any other device type whose module in torch has `synchronize`."""
    import torch

    found = ["cpu", *ACCELERATORS]
    for name, module in list(vars(torch).items()):
        if name in found or name.startswith("_"):
            continue
        with contextlib.suppress(Exception):
            torch.device(name)
            if callable(module.synchronize):
                found.append(name)
    return found


def device_count(device_type: str) -> int:
    """Count the usable devices of this type."""
    import torch

    if device_type == "cpu":
        return 1
    module = getattr(torch, device_type, None)
    if module is None or not hasattr(module, "synchronize"):
        return 0
    is_available = getattr(_mps_backend(device_type) or module, "is_available", None)
    if is_available is not None and not is_available():
        return 0
    return int(module.device_count()) if hasattr(module, "device_count") else 1
