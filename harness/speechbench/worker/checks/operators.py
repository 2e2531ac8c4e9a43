"""The operators of a step that a device lacks, or that torch quietly runs on the CPU for it."""

from __future__ import annotations

import contextlib
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_map

from ..loaded_backend import LoadedBackend
from .log import CheckLog
from .placement import OperatorWatch

CHECK = "operators on the device"
_FOR_ANY_DEVICE = ("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional", "CompositeImplicitAutograd")


class OperatorAudit(OperatorWatch):
    """A missing operator is done on the CPU, so that the step goes on to those after it."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device = device
        self.missing: set[str] = set()
        self.fallen_back: set[str] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = tree_flatten((args, kwargs))[0]
        try:
            result = func(*args, **(kwargs or {}))
        except NotImplementedError:
            self.missing.add(func.name())
            return self._on_cpu(func, args, kwargs or {})
        on_device = any(isinstance(each, torch.Tensor) and each.device.type == self._device.type for each in given)
        if on_device and not has_kernel(func.name(), self._device.type):
            self.fallen_back.add(func.name())
        return result

    def _on_cpu(self, func: Any, args: Any, kwargs: Any) -> Any:
        def to(device: torch.device) -> Any:
            def move(value: Any) -> Any:
                return value.to(device) if torch.is_tensor(value) else device if type(value) is torch.device else value

            return move

        host_args, host_kwargs = tree_map(to(torch.device("cpu")), (args, kwargs))
        result = tree_map(to(self._device), func(*host_args, **host_kwargs))
        written = kwargs.get("out", args[0] if func._schema.is_mutable and args else None)
        return written.copy_(result) if torch.is_tensor(written) and torch.is_tensor(result) else result


def has_kernel(operator: str, device_type: str) -> bool:
    """One that runs without a kernel of its own does so through the device's fallback, which is the CPU."""
    keys = (torch._C._dispatch_key_for_device(device_type), *_FOR_ANY_DEVICE)
    with contextlib.suppress(RuntimeError):  # Some operators, such as prim::device, are not the dispatcher's.
        return any(torch._C._dispatch_has_kernel_for_dispatch_key(operator, key) for key in keys)
    return True


def audit_operators(rig: LoadedBackend, ledger: CheckLog) -> list[str]:
    """Notes for the row. Raises `Failure` if the device lacks any."""
    audit, prepared = OperatorAudit(rig.device.torch_device), rig.prepare(0, 1)
    with contextlib.suppress(Exception), rig.compiling.eagerly(), audit:  # What was found until then still holds.
        rig.call(prepared, "the audit of its operators")
    fallen_back = f"These fall back on the CPU: {', '.join(sorted(audit.fallen_back))}." * bool(audit.fallen_back)
    if audit.missing:
        reason = f"The device {rig.device.type} lacks these operators: {', '.join(sorted(audit.missing))}."
        raise ledger.failed(CHECK, "unsupported", f"{reason} {fallen_back}".strip())
    ledger.passed(CHECK, fallen_back or "each has a kernel there")
    return [fallen_back] if fallen_back else []
