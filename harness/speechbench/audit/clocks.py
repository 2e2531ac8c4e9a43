"""Clocks whose readings know when they are subtracted, which is what makes two of them a timed span."""

from __future__ import annotations

import ast
import copy
import datetime
import sys
import time
import timeit
from types import FrameType
from typing import Any, Callable, Protocol

_CLOCKS = [name + unit for name in ("time", "perf_counter", "monotonic", "process_time") for unit in ("", "_ns")]
#: The builtin through which the script's calls of `datetime.now` go.
DATE_HOOK = "__speechbench_date__"


class Observer(Protocol):
    def reading(self, frame: FrameType, clock: str) -> Any:
        """A mark for this reading, or None if it is not the user's."""

    def span(self, start: Any, end: Any) -> None: ...

    def dropped(self, mark: Any) -> None:
        """The script let this reading go without computing with it, as it does a timestamp that it prints."""


class _Marked:
    observer: Observer
    mark: Any = None
    is_used = False

    def __del__(self) -> None:
        if self.mark and not self.is_used:
            self.observer.dropped(self.mark)

    def __sub__(self, other: Any) -> Any:
        if self.mark and getattr(other, "mark", None) and isinstance(other, _Marked):
            self.observer.span(other.mark, self.mark)
        self.is_used = True
        return super().__sub__(other)  # type: ignore[misc]


def _noting_use(name: str) -> Callable[..., Any]:
    def operate(self: _Marked, *others: Any) -> Any:
        self.is_used = True
        return getattr(super(_Marked, self), name, lambda *_: NotImplemented)(*others)

    return operate


for _name in ("add", "radd", "rsub", "mul", "rmul", "truediv", "floordiv", "neg", "round"):
    setattr(_Marked, f"__{_name}__", _noting_use(f"__{_name}__"))


class _Seconds(_Marked, float):
    def __reduce_ex__(self, _: object) -> Any:
        return float, (float(self),)


class _Nanoseconds(_Marked, int):
    def __reduce_ex__(self, _: object) -> Any:
        return int, (int(self),)


class _Date(_Marked, datetime.datetime):
    def __reduce_ex__(self, _: object) -> Any:
        return datetime.datetime.combine, (self.date(), self.timetz())


class _Clock:
    """No function, since one that a script keeps in a class would become a method."""

    def __init__(self, read: Callable[[], Any], observer: Observer) -> None:
        self._read, self._observer, self.__name__ = read, observer, read.__name__

    def __call__(self) -> Any:
        mark, value = self._observer.reading(sys._getframe(1), self.__name__), self._read()
        if mark is None:
            return value
        return _marked(_Seconds(value) if isinstance(value, float) else _Nanoseconds(value), mark, self._observer)


def _marked(value: _Marked, mark: Any, observer: Observer) -> _Marked:
    value.mark, value.observer = mark, observer
    return value


def replace_clocks(observer: Observer) -> None:
    for name in _CLOCKS:
        setattr(time, name, _Clock(getattr(time, name), observer))
    usual, timeit.default_timer = timeit.default_timer, time.perf_counter
    for function in (timeit.timeit, timeit.repeat, timeit.Timer.__init__):
        function.__defaults__ = tuple(time.perf_counter if x is usual else x for x in function.__defaults__ or ())

    def on_date(value: Any) -> Any:
        mark = observer.reading(sys._getframe(1), "datetime") if type(value) is datetime.datetime else None
        return _marked(_Date.combine(value.date(), value.timetz()), mark, observer) if mark else value

    setattr(sys.modules["builtins"], DATE_HOOK, on_date)


class DateCalls(ast.NodeTransformer):
    """`datetime.now` cannot be replaced, so the script's own calls of it are wrapped where they stand."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if not (isinstance(node.func, ast.Attribute) and node.func.attr in ("now", "utcnow")):
            return node
        wrapped = copy.copy(node)
        wrapped.func, wrapped.args, wrapped.keywords = (
            ast.copy_location(ast.Name(DATE_HOOK, ast.Load()), node),
            [node],
            [],
        )
        return wrapped
