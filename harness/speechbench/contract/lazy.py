"""Results that do their work only when they are read."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Future
from types import GeneratorType
from typing import Any

_LAZY_TYPES = (GeneratorType, Future, map, filter, zip)


def drain(outputs: Any) -> Any:
    """Run whatever the step left to be done on reading: generators and futures, also inside a dictionary."""
    if type(outputs) is dict:
        for name, value in outputs.items():
            if isinstance(value, _LAZY_TYPES):
                outputs[name] = drain(value)
        return outputs
    if isinstance(outputs, Future):
        return drain(outputs.result())
    if isinstance(outputs, Iterator):
        return [drain(item) for item in outputs]
    return outputs
