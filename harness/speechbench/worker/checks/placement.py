"""Watching one step's operators, to see in which dtypes and on which devices it really computes."""

from __future__ import annotations

import traceback
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ...contract.backend import DTYPES
from ...failure import describe
from ..loaded_backend import LoadedBackend
from .log import CheckLog

CHECK = "device and dtype as declared"
# Scalars, masks and other small change in another dtype say nothing about where the work is done.
_SIGNIFICANT_SHARE = 0.01
_INT8_STEP = 2.0**-3


class OperatorWatch(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """torch would import its compiler, which takes seconds, only to keep it out of `__torch_dispatch__`."""
        return False


class Observer(OperatorWatch):
    """Notes the largest floating-point result in each dtype and on each type of device."""

    def __init__(self) -> None:
        super().__init__()
        self._largest: dict[tuple[torch.dtype, str], int] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        for tensor in result if isinstance(result, (tuple, list)) else (result,):
            if isinstance(tensor, torch.Tensor) and (tensor.is_floating_point() or tensor.is_complex()):
                key = (tensor.dtype, tensor.device.type)
                self._largest[key] = max(self._largest.get(key, 0), tensor.numel())
        return result

    def judge(self, precision: str, dtype: str, device_type: str, ledger: CheckLog) -> list[str]:
        """Notes for the row. Raises `Failure` for what would make its label a lie."""
        threshold = max(self._largest.values(), default=0) * _SIGNIFICANT_SHARE
        seen = [key for key, size in self._largest.items() if size >= threshold and key[1] != "meta"]
        if not seen:
            return ["It runs no torch operators, so its device and dtype were not observed."]
        steps = {str(each).removeprefix("torch."): torch.finfo(each).eps for each, _ in seen}
        devices = sorted({each for _, each in seen})
        allowed = _INT8_STEP if precision == "int8" else _step(precision)
        for name, step in sorted(steps.items()):
            if step > allowed:
                reason = f"It computes in {name} in a run labelled {precision}. Declare that with PRECISION."
                raise ledger.failed(CHECK, "invalid", reason)
        if set(devices) - {device_type, "cpu"} or device_type not in devices:
            reason = f"It computes on {' and '.join(devices)} in a run labelled {device_type}."
            raise ledger.failed(CHECK, "invalid", reason)
        ledger.passed(CHECK, f"its large tensors are {', '.join(sorted(steps))}, on {' and '.join(devices)}")
        finer = [name for name, step in sorted(steps.items()) if step < _step(dtype)]
        notes = [f"It computes partly in {' and '.join(finer)}."] if finer else []
        return notes + (["It computes partly on the CPU."] if len(devices) > 1 else [])


def account_for_what_ran(rig: LoadedBackend, ledger: CheckLog) -> list[str]:
    """Notes for the row. It comes last of all, since watching operators changes what autograd and compilers do."""
    rig.calling("its account of what ran")
    notes = [*rig.backend.notes(), *(rig.optimizer.notes() if rig.optimizer else [])]
    prepared, observer = rig.prepare(0, 1), Observer()
    try:
        with rig.compiling.eagerly(), observer:
            rig.call(prepared, "the observation of its operators")
    except Exception as error:
        traceback.print_exc()
        return [*notes, f"Its device and dtype could not be observed ({describe(error)})."]
    return notes + observer.judge(rig.precision, rig.backend.setup.dtype, rig.device.type, ledger)


def _step(dtype: str) -> float:
    return float(torch.finfo(getattr(torch, DTYPES[dtype])).eps)
