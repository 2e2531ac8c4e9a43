"""The work that a user's own process has queued on torch's accelerators or in JAX. Neither is imported here."""

from __future__ import annotations

import contextlib
import functools
import sys
import time
from typing import Any

from ...contract.device import device_types

# An idle device answers within this. Work that ends sooner goes unseen.
_ANSWER_S = 5e-4


def torch_devices_in_use() -> list[str]:
    """This starts no device that is not yet in use."""
    if "torch" not in sys.modules:
        return []
    found = []
    for kind in device_types()[1:]:
        module: Any = getattr(sys.modules["torch"], kind, None)
        with contextlib.suppress(AttributeError, RuntimeError):
            if kind == "mps":
                if module.is_available() and module.current_allocated_memory():
                    found.append("mps")
            elif module.is_initialized():
                current = module.current_device()
                indices = [i for i in range(module.device_count()) if i == current or module.memory_reserved(i)]
                found += [f"{kind}:{index}" for index in indices]
    return found


def wait_for_torch(device: str) -> None:
    kind, _, index = device.partition(":")
    module = getattr(sys.modules["torch"], kind)
    if index and kind != "mps":
        module.synchronize(int(index))
    else:
        module.synchronize()


def wait_for_jax() -> None:
    for answer in _jax_answers():
        answer.block_until_ready()


def busy_queues() -> list[str]:
    """The queues that still have work. To find out, it waits only for a device that cannot be asked."""
    busy = [device for device in torch_devices_in_use() if _torch_is_busy(device)]
    if jax_is_busy():
        busy.append("JAX")
    return busy


def jax_is_busy() -> bool:
    if not _jax_has_started():
        return False
    pending = [each for each in sys.modules["jax"].live_arrays() if not each.is_ready()] or _jax_answers()
    deadline = time.perf_counter() + _ANSWER_S
    while True:
        is_late = time.perf_counter() > deadline
        if all(each.is_deleted() or each.is_ready() for each in pending):
            return False
        if is_late:
            # The thread that marks it ready may only be waiting for a core.
            time.sleep(_ANSWER_S)
            return not all(each.is_deleted() or each.is_ready() for each in pending)


def _torch_is_busy(device: str) -> bool:
    kind, _, index = device.partition(":")
    module = getattr(sys.modules["torch"], kind)
    if index and hasattr(module, "current_stream"):
        return not module.current_stream(int(index)).query()
    start = time.perf_counter()
    wait_for_torch(device)
    return time.perf_counter() - start > _ANSWER_S


def _jax_has_started() -> bool:
    bridge = sys.modules.get("jax._src.xla_bridge")
    return hasattr(sys.modules.get("jax"), "live_arrays") and bool(getattr(bridge, "_backends", None))


def _jax_answers() -> list[Any]:
    """Start a tiny sum on each device. It queues behind all earlier work, even work whose result was dropped."""
    if not _jax_has_started():
        return []
    with sys.modules["jax"].ensure_compile_time_eval():  # A clock may be read in a function that is being traced.
        add_one, operands = _jax_tiny_sum()
        return [add_one(each) for each in operands]


@functools.cache
def _jax_tiny_sum() -> tuple[Any, list[Any]]:
    jax = sys.modules["jax"]
    return jax.jit(lambda x: x + 1), [jax.device_put(0, device) for device in jax.local_devices()]
