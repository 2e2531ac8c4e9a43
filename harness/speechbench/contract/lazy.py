"""Results that do their work only when they are read."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any


def is_lazy(outputs: Any) -> bool:
    if type(outputs) is dict:
        return any(map(is_lazy, outputs.values()))
    return isinstance(outputs, (Future, Iterator))


def drain(outputs: Any) -> Any:
    """Run whatever the step left to be done on reading: generators and futures, also inside a dictionary."""
    if type(outputs) is dict:
        return {name: drain(value) for name, value in outputs.items()}
    if isinstance(outputs, Future):
        return drain(outputs.result())
    return [drain(item) for item in outputs] if isinstance(outputs, Iterator) else outputs
