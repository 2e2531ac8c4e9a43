"""Named parts of a step."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, Callable

Listener = Callable[[str], contextlib.AbstractContextManager[Any]]

_NOTHING = contextlib.nullcontext()
_listener: Listener | None = None


def stage(name: str) -> contextlib.AbstractContextManager[Any]:
    """Mark a part of the step, as in `with stage("istft"):`.

    It does nothing while the step is timed. The stage pass waits for the device on entry and exit,
    and profilers see it as a range.
    """
    return _NOTHING if _listener is None else _listener(name)


@contextlib.contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Hand every `stage` in this block to `listener`."""
    global _listener
    previous, _listener = _listener, listener
    try:
        yield
    finally:
        _listener = previous
