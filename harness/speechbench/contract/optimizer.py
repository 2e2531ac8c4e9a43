"""A backend that fits any suite: a compiler or runtime, which is handed the module that the suite chooses."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Callable

from .backend import Setup
from .errors import Unsupported

if TYPE_CHECKING:
    import torch


class Optimizer(ABC):
    """A backend module names its subclass as `OPTIMIZER`."""

    #: What it cannot do, of the needs that suites name ("backward", "istft", "decoding"), each with the reason.
    lacks: dict[str, str] = {}
    #: What `optimize` returns takes the example's shapes only, so it is asked again for others.
    fixed_shapes = False
    #: As `Backend.mark`.
    mark: str | None = None

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def require(self, needs: Iterable[str]) -> None:
        """Decline before any time is spent on a module that cannot work."""
        for need in needs:
            if need in self.lacks:
                raise Unsupported(self.lacks[need])

    @abstractmethod
    def optimize(self, module: torch.nn.Module, example: tuple[torch.Tensor, ...]) -> Callable[..., Any]:
        """What to call in place of `module`, which takes and returns real tensors. `example` has its inputs' shapes."""

    def notes(self) -> list[str]:
        """Sentences for the row, about what ran and where. Raises `Invalid` if that is not what was asked for."""
        return []
