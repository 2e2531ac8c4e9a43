"""Finds what to call in the result of a short-form backend's `optimize` function."""

from __future__ import annotations

from typing import Any, Callable

from speechbench import Mismatch


def forward_of(optimized: Any) -> Callable[..., Any]:
    """Return `optimized` if it can be called, and otherwise its `forward` method."""
    forward: Callable[..., Any] | None = optimized if callable(optimized) else getattr(optimized, "forward", None)
    if forward is None:
        raise Mismatch(f"optimize returned {type(optimized).__name__}, not the module to run")
    return forward
