"""The graphs of torch.compile in someone else's process, which may have compiled them before speechbench came."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any, Callable

_GRAPH_PREFIX = "__compiled_fn"


def compilations() -> int:
    """Grows whenever Dynamo compiles."""
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    return int(counters.get("frames", {}).get("total", 0) + counters.get("stats", {}).get("unique_graphs", 0))


def graphs_executed_by(call: Callable[[], object]) -> list[str] | None:
    """Their names. None with a torch whose graphs cannot be found, and then `call` is not made."""
    executed: dict[str, None] = {}
    with contextlib.ExitStack() as restore:
        try:
            graphs = list(_graphs())
        except (AttributeError, TypeError):
            return None
        for scope, name in graphs:
            restore.callback(scope.__setitem__, name, scope[name])
            scope[name] = _noting(scope[name], name, executed)
        call()
    return list(executed)


def _graphs() -> Iterator[tuple[dict[str, Any], str]]:
    """Dynamo's rewritten code calls each graph through a global, and it keeps a list of those to delete them later."""
    utilities = sys.modules.get("torch._dynamo.utils")
    for hooks in list(utilities.CleanupManager.instance.values.values()) if utilities else ():
        yield from ((h.scope, h.name) for h in hooks if h.name.startswith(_GRAPH_PREFIX) and h.name in h.scope)


def _noting(graph: Callable[..., Any], name: str, executed: dict[str, None]) -> Callable[..., Any]:
    @functools.wraps(graph)
    def noted(*inputs: Any, **named: Any) -> Any:
        executed["_".join(name.removeprefix("__").split("_")[:3])] = None
        return graph(*inputs, **named)

    disabled: Callable[..., Any] = sys.modules["torch"].compiler.disable(noted)
    return disabled
