"""Calling the functions of a short-form backend."""

from __future__ import annotations

from types import ModuleType
from typing import Any, Callable

from .errors import MissingFunction
from .lazy import drain

NO_FUNCTION = "it defines no function"


class ShortForm:
    def __init__(self, module: ModuleType) -> None:
        self._module = module
        self._wait: Callable[[], None] | None = getattr(module, "synchronize", None)

    def function(self, name: str) -> Callable[..., Any]:
        """The backend's function, whose result is finished when it returns. Raises `Unsupported` if there is none."""
        function = getattr(self._module, name, None)
        if not callable(function):
            raise MissingFunction(f"{NO_FUNCTION} {name}()")
        return self.finished(function)

    def finished(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """torch goes on to use a result and its gradient, and cannot know that another queue is still making them."""

        def call(*arguments: Any) -> Any:
            if self._wait is None:
                return drain(function(*arguments))
            for argument in arguments:
                if getattr(argument, "requires_grad", False):
                    argument.register_hook(lambda _: self.synchronize())
            result = drain(function(*arguments))
            self.synchronize()
            return result

        return call

    def synchronize(self) -> None:
        if self._wait is not None:
            self._wait()
