"""A backend may return generators and futures, which do their work when they are read. That work must be timed too."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any


def is_lazy(outputs: Any) -> bool:
    """Whether `outputs` is a generator or a future, or a dictionary that holds one."""
    if type(outputs) is dict:
        return any(map(is_lazy, outputs.values()))
    return isinstance(outputs, (Future, Iterator))


def drain(outputs: Any) -> Any:
    """Return `outputs` with each generator read into a list and each future replaced by its result."""
    if type(outputs) is dict:
        return {name: drain(value) for name, value in outputs.items()}
    if isinstance(outputs, Future):
        return drain(outputs.result())
    if isinstance(outputs, Iterator):
        return [drain(item) for item in outputs]
    return outputs
