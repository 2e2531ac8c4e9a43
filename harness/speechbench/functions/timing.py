"""`speechbench.measure` and `speechbench.compare`: the harness's waits and statistics, on functions in this process."""

from __future__ import annotations

import functools
import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ..analysis.summary import summarised
from ..analysis.warnings import label_warnings
from ..contract.device import device_count, device_types
from ..contract.errors import UsageError, unknown_name
from ..plan.cases import MAX_CASES
from ..plan.margins import MARGIN
from ..plan.model import BackendConfig, Plan, PlannedCase
from ..plan.parameters import Parameter
from ..results.environment import DEFAULT_INTERPRETER, capture_environment
from ..results.model import Interpreter, Results
from ..run import rows
from ..worker.machine.interpreter import versions
from .case import FunctionCase
from .handler import FunctionArm
from .measurement import Measurement

__all__ = ["Measurement", "compare", "measure"]

Function = Callable[..., Any]


def measure(function: Function, *, label: str | None = None, **settings: Any) -> Measurement:
    """Time one function. The settings are those of `compare`."""
    return _measure({label or getattr(function, "__name__", type(function).__name__): function}, _Settings(**settings))


def compare(functions: Mapping[str, Function], **settings: Any) -> Measurement:
    """Time functions in turns, in this process. The first is the baseline.

    sweep: lists of values by name. Each function is called with every combination, as keywords.
    inputs: a tuple of arguments to call them with instead, or a function from a combination to one, in each round.
    rounds (6), seconds (0.2): each function is timed that long in each round.
    margin (0.05): the difference that counts for a verdict.
    tolerance: a relative error against the baseline's result beyond which a row is `wrong`. Without it, a note.
    device: for the label and the memory, where the results do not show it. All devices in use are waited for.
    synchronize: a function that waits for a queue that is neither torch's nor JAX's.
    """
    return _measure(functions, _Settings(**settings))


@dataclass(frozen=True)
class _Settings:
    sweep: Mapping[str, Iterable[Any]] | None = None
    inputs: tuple[Any, ...] | Function | None = None
    rounds: int = 6
    seconds: float = 0.2
    margin: float = MARGIN
    tolerance: float | None = None
    device: str | torch.device | None = None
    synchronize: Callable[[], None] | None = None

    def __post_init__(self) -> None:
        Parameter(type="int", min=1, max=1000).parse("rounds", self.rounds)
        Parameter(type="float", min=0.001, max=3600).parse("seconds", self.seconds)
        Parameter(type="float", min=0, max=1).parse("margin", self.margin)
        if not (self.inputs is None or isinstance(self.inputs, tuple) or callable(self.inputs)):
            raise UsageError("inputs is a tuple of arguments, or a function that makes one.")
        kind, _, index = str(self.device or "cpu").partition(":")
        if kind not in device_types():
            raise unknown_name("device", kind, device_types())
        if not (index or "0").isdecimal() or int(index or 0) >= device_count(kind):
            raise UsageError(f"the device {self.device} is not present.")

    def calls(self, functions: Iterable[Function], values: Mapping[str, Any]) -> list[Callable[[], Any]]:
        if self.inputs is None:
            return [functools.partial(function, **values) for function in functions]
        if not callable(self.inputs):
            return [functools.partial(function, *self.inputs, **values) for function in functions]
        made = self.inputs(**values)
        return [functools.partial(function, *(made if isinstance(made, tuple) else (made,))) for function in functions]


def _measure(functions: Mapping[str, Function], settings: _Settings) -> Measurement:
    if not (isinstance(functions, Mapping) and functions and all(map(callable, functions.values()))):
        raise UsageError('give the functions themselves, not their results, as in compare({"eager": f, "fast": g}).')
    combinations = _combinations(settings.sweep or {})
    plan = _plan(functions, combinations, settings)
    results = Results(environment=capture_environment(), plan=plan, results=rows.planned_rows(plan))
    results.environment.interpreters = {DEFAULT_INTERPRETER: Interpreter.model_validate(versions())}
    device = str(settings.device) if settings.device else None
    cases = [
        FunctionCase(
            [FunctionArm(device, settings.synchronize) for _ in functions],
            results.results[index * len(functions) : (index + 1) * len(functions)],
            functools.partial(settings.calls, functions.values(), values),
        )
        for index, values in enumerate(combinations)
    ]
    for case in cases:
        case.inspect(plan, settings.tolerance)
    # Rounds are the outer loop, so that a slow spell of the machine makes no bump in a sweep's curve.
    for _, case in itertools.product(range(plan.rounds), cases):
        case.play_round(plan, results.environment.conditions)
    for case in cases:
        case.finish()
    for arm, row in zip(plan.backends, results.results):
        arm.device = row.device or arm.device
    results = summarised(results)
    for text in label_warnings(results):
        warnings.warn(text, stacklevel=3)
    return Measurement(results)


def _combinations(sweep: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    lists = {}
    for key, values in sweep.items():
        lists[key] = list(itertools.islice(values, MAX_CASES + 1)) if isinstance(values, Iterable) else []
        if isinstance(values, str) or not lists[key] or len({str(each) for each in lists[key]}) < len(lists[key]):
            raise UsageError(f"the sweep over {key} needs a list of different values.")
    if math.prod(map(len, lists.values())) > MAX_CASES:
        raise UsageError(f"this sweep has more than the limit of {MAX_CASES:,} cases.")
    return [dict(zip(lists, values)) for values in itertools.product(*lists.values())]


def _plan(functions: Mapping[str, Function], combinations: Sequence[Mapping[str, Any]], settings: _Settings) -> Plan:
    def stored(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        return value if type(value) in (bool, int, float) and math.isfinite(value) else str(value)

    cases = [
        PlannedCase(
            name=" ".join(f"{key}={value}" for key, value in values.items()) or "call",
            params={key: stored(value) for key, value in values.items()},
        )
        for values in combinations
    ]
    listed, threads = list(functions.values()), torch.get_num_threads()
    arms = [
        BackendConfig(
            label=str(label), name="function", source=f"function {listed.index(function) + 1}", threads=threads
        )
        for label, function in functions.items()
    ]
    return Plan(
        suite="functions",
        workload="",
        workload_version=0,
        preset="in one process",
        cases=cases,
        backends=arms,
        swept=[key for key in cases[0].params if len({str(case.params[key]) for case in cases}) > 1],
        rounds=settings.rounds,
        seconds=settings.seconds,
        margin=settings.margin,
        timeout_s=0,
        of_functions=True,
        shows_stages=True,
    )
