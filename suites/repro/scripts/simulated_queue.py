"""An asynchronous device, made of a thread: every operator is really computed, but later."""

from __future__ import annotations

import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import TreeSpec, tree_flatten, tree_unflatten

from speechbench.worker.scripting import OperatorWatch


class SimulatedQueue(OperatorWatch):
    """As on a GPU, an operator returns an unfilled tensor at once, and one that gives the host a value has to wait.

    The layout of each operator's result is learnt the first time, so a step is asynchronous from its second run on.
    """

    def __init__(self) -> None:
        super().__init__()
        self._thread = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(torch.get_num_threads(),))
        self._queued: list[Future[None]] = []
        self._layouts: dict[object, tuple[list[Any], TreeSpec]] = {}
        #: The seconds that the host waited, by the operator that made it.
        self.stalls: Counter[str] = Counter()

    def wait(self) -> None:
        queued, self._queued = self._queued, []
        if queued:
            queued[-1].exception()
        for each in queued:
            each.result()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given, structure = tree_flatten((args, kwargs or {}))
        if func.is_view or torch.Tag.inplace_view in func.tags or not any(isinstance(x, Tensor) for x in given):
            return func(*args, **(kwargs or {}))  # It reads no values.
        key = (func, *(_layout(x) if isinstance(x, Tensor) else x for x in given))
        if key not in self._layouts:
            start = time.perf_counter()
            self.wait()
            self.stalls[func.name()] += time.perf_counter() - start  # type: ignore[assignment]
            result = func(*args, **(kwargs or {}))
            leaves, shape = tree_flatten(result)
            if torch.Tag.dynamic_output_shape not in func.tags and all(
                x is None or isinstance(x, Tensor) for x in leaves
            ):
                self._layouts[key] = ([_origin(leaf, given) for leaf in leaves], shape)
            return result
        origins, shape = self._layouts[key]
        outputs = [given[each] if isinstance(each, int) else each and _unfilled(*each) for each in origins]
        # `data` has a version counter of its own, so that a late write does not alarm autograd.
        inputs = tree_unflatten([x.data if isinstance(x, Tensor) else x for x in given], structure)
        targets = [x.data if isinstance(origin, tuple) else None for x, origin in zip(outputs, origins)]
        self._queued.append(self._thread.submit(_compute, func, inputs, targets))
        return tree_unflatten(outputs, shape)


def _layout(tensor: Tensor) -> tuple[Any, ...]:
    return tuple(tensor.shape), tensor.stride(), tensor.dtype


def _origin(leaf: Tensor | None, given: list[Any]) -> Any:
    """The place of the input that was written to, or the layout of a new tensor."""
    return None if leaf is None else next((index for index, x in enumerate(given) if x is leaf), _layout(leaf))


def _unfilled(shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    return torch.empty_strided(shape, strides, dtype=dtype)


def _compute(func: Any, inputs: Any, targets: list[Tensor | None]) -> None:
    args, kwargs = inputs
    for target, value in zip(targets, tree_flatten(func(*args, **kwargs))[0]):
        if target is not None:
            target.copy_(value)
