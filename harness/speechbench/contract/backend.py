"""The long form of a backend: an object that owns the whole step."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .device import Device
from .suite import Case

if TYPE_CHECKING:
    import numpy.typing as npt
    import torch

    Arrays = dict[str, npt.NDArray[Any]]
else:
    Arrays = dict

DTYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}
#: From fine to coarse.
PRECISIONS = (*DTYPES, "int8")


class FallBack(str):
    """A note which says that some of the work left the named device or engine. `explain` lists it as a cause."""


@dataclass(frozen=True)
class Setup:
    """What a backend is built from."""

    case: Case
    weights: Arrays
    device: Device
    dtype: str
    threads: int
    options: Mapping[str, Any]
    #: For what is slow to make, such as an exported model. The first worker of a backend and case finds nothing
    #: there, and the later ones find what it left.
    scratch: Path

    @property
    def torch_dtype(self) -> torch.dtype:
        import torch

        dtype: torch.dtype = getattr(torch, DTYPES[self.dtype])
        return dtype

    def tensor(self, array: npt.NDArray[Any]) -> torch.Tensor:
        """A copy of `array` on the device. Real floating-point values take the run's dtype."""
        import torch

        tensor = torch.from_numpy(array)
        dtype = self.torch_dtype if tensor.is_floating_point() else tensor.dtype
        return tensor.to(self.device.torch_device, dtype, copy=True)


class Backend(ABC):
    """One way of doing a suite's step. Only `step` and `synchronize` are timed.

    The defaults suit a backend that works on torch tensors.
    """

    #: "fp16", "bf16" or "int8" where the backend computes more coarsely than the run's dtype.
    precision: str | None = None
    #: What differs, where the backend computes another objective than the suite's. Metrics called NAME_gap say how far.
    approximation: str | None = None
    #: A few words that stand beside its name everywhere, where its time means something else than its neighbours'.
    mark: str | None = None
    #: Its first call compiles, by other means than torch.compile, and so says nothing of the step's memory.
    compiles = False
    #: It works in child processes, whose memory is then the step's.
    starts_processes = False

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def place(self, inputs: Arrays) -> dict[str, Any]:
        """Put one batch where `step` needs it. The result serves many calls, and must come out of them unchanged."""
        return {name: self.setup.tensor(array) for name, array in inputs.items()}

    def prepare(self, placed: dict[str, Any]) -> dict[str, Any]:
        """Make what one call may use up or overwrite."""
        return placed

    @abstractmethod
    def step(self, batch: dict[str, Any]) -> Any:
        """Do the work, and return the outputs by name. Generators and futures are drained inside the timer."""

    def synchronize(self) -> None:  # noqa: B027
        """Wait for work on a queue that torch does not know of. The harness waits for the device itself."""

    def read(self, outputs: Any) -> Arrays:
        """Copy the outputs to the host, in the layout of the suite's reference."""
        return {name: to_numpy(value) for name, value in outputs.items()}

    def state(self) -> Mapping[str, Any]:
        """What no step may change, besides its inputs: usually the weights."""
        return {}

    def counters(self) -> Mapping[str, float]:
        """The input counters of one step, where they differ from the workload's. A difference withholds the ratio."""
        return {}

    def notes(self) -> list[str]:
        """Sentences for the row, about what ran and where."""
        return []

    # The harness never calls the methods below. A suite's checker and figures do, and never while timing.

    def run_stages(self, given: Arrays) -> Arrays:
        """Run each stage of the step alone on its input in `given`, and return the stages' outputs by name.

        This lets a checker name the stage that is wrong. A backend that cannot run its stages apart returns nothing.
        """
        return {}

    def further_answer(self, inputs: Arrays) -> Arrays:
        """The outputs of an extra call that only the checker needs, such as a pruned loss with its pruning off."""
        return {}

    def work_per_step(self) -> Mapping[str, float]:
        """The "flops" or "bytes" of one step, if they differ from the workload's own count."""
        return {}

    def observe_step(self, inputs: Arrays) -> Mapping[str, Any]:
        """JSON that the backend measures about itself on `inputs`, such as the time to its first token.

        The suite turns it into figures for the backend's row.
        """
        return {}


def precision_of(backend: Backend) -> str:
    """The run's dtype, or the coarser precision that the backend declares."""
    return max(backend.setup.dtype, backend.precision or backend.setup.dtype, key=PRECISIONS.index)


def to_numpy(value: Any) -> npt.NDArray[Any]:
    """A host copy of a tensor, or of anything that numpy can convert."""
    import numpy as np
    import torch

    if isinstance(value, torch.Tensor):
        value = value.detach().cpu().resolve_conj()
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy()
    return np.array(value)
