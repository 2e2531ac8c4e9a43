"""A suite as a worker sees it: the inputs, the right answer, and how to wrap a short-form backend."""

from __future__ import annotations

import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .backend import Arrays, Backend, Setup
from .errors import Unsupported
from .optimizer import Optimizer
from .short_form import ShortForm
from .suite import Case

if TYPE_CHECKING:
    import numpy as np
    import torch


class Workload(ABC):
    """The canonical definition of one case."""

    #: How many batches one pass holds. A sample is the time of a pass, divided by this.
    #: With more than one, the first axis of every input must be the batch: one item of each later batch is checked.
    batches = 1
    #: Outputs whose first axis is the batch. Each item is checked alone, so that one wrong item cannot hide.
    per_item: frozenset[str] = frozenset()

    def __init__(self, case: Case) -> None:
        self.case = case

    def weights(self) -> Arrays:
        return {}

    @abstractmethod
    def inputs(self, batch: int, variant: int) -> Arrays:
        """One batch. Its variants have the same shapes, cost the same, and have different right answers."""

    @abstractmethod
    def reference(self, inputs: Arrays, dtype: torch.dtype, device: torch.device) -> Arrays:
        """The outputs in plain eager torch: in float64 the right answer, in half precision the yardstick for error."""

    @abstractmethod
    def adapt(self, functions: ShortForm, setup: Setup) -> Backend:
        """The step around a short-form backend's functions."""

    def optimized(self, optimizer: Optimizer, setup: Setup) -> Backend:
        """The step, with the part that this suite chooses handed to a compiler or runtime."""
        raise Unsupported("this suite has nothing for a compiler or runtime to take")

    @abstractmethod
    def tolerance(self, output: str) -> float:
        """The relative error that fp32 may have."""

    def int8_tolerance(self, output: str) -> float:
        """Eager torch has no int8 whose error could be the yardstick."""
        return 0.1

    def errors(self, backend: Backend, answer: Arrays, expected: Arrays) -> dict[str, float]:
        """How far each output is from the right one. Raises `Mismatch` where they cannot be compared."""
        from .accuracy import relative_errors

        return relative_errors(answer, expected, self.per_item)

    def eager_errors(self, eager: Arrays, expected: Arrays) -> dict[str, float]:
        """The errors of `reference` in half precision, by which a backend's errors of the same names are judged."""
        from .accuracy import relative_errors

        return relative_errors(eager, expected, self.per_item)

    def further_errors(self, backend: Backend, inputs: Arrays, expected: Arrays) -> dict[str, float]:
        """The errors of checks that need calls of their own. Made once, outside the timing pass."""
        return {}

    def stage_errors(self, backend: Backend, inputs: Arrays, expected: Arrays) -> dict[str, float]:
        """The error of each stage in order, when it is fed the reference's input to that stage."""
        return {}

    def counters(self) -> Mapping[str, float]:
        """The work in one step, such as frames. Each is also reported as a rate, `NAME_per_second`."""
        return {}

    def work(self, backend: Backend) -> Mapping[str, float]:
        """One step's "flops" or "bytes", whichever bounds it, counted analytically."""
        return {}

    def metrics(
        self, backend: Backend, answer: Arrays, expected: Arrays, errors: Mapping[str, float]
    ) -> Mapping[str, float]:
        """Figures for the row, from the first batch."""
        return {}

    def record(self, backend: Backend, inputs: Arrays, answer: Arrays) -> Any:
        """JSON for `Suite.account`, or None. The backend is warm, and may be called."""
        return None


def frozen_random(*key: object) -> np.random.RandomState:
    """A generator whose values depend on `key` alone. torch's seeds differ between versions and devices."""
    import numpy as np

    return np.random.RandomState(zlib.crc32(repr(key).encode()))
