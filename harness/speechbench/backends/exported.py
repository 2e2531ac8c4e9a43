"""The base class of runtimes that run an exported graph on numpy arrays."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Callable

import torch

from ..contract.backend import FallBack, Setup
from ..contract.errors import Unsupported
from ..contract.optimizer import Optimizer


class ExportedRuntime(Optimizer):
    title: str
    lacks = {"backward": "an exported graph has no backward pass"}
    fixed_shapes = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if setup.dtype != "fp32":
            raise Unsupported(f"{self.title} is run in fp32 only")
        self._modules = 0

    @abstractmethod
    def export(self, module: torch.nn.Module, example: tuple[torch.Tensor, ...], folder: Path) -> None:
        """Write the module's graph and weights into `folder`."""

    @abstractmethod
    def load(self, folder: Path, example: Sequence[Any]) -> Callable[[Sequence[Any]], Sequence[Any]]:
        """Load what `export` wrote, and return a function from input arrays to output arrays."""

    def optimize(self, module: torch.nn.Module, example: tuple[torch.Tensor, ...]) -> Callable[..., Any]:
        self._modules += 1
        folder = self.setup.scratch / f"module-{self._modules}"
        if not folder.exists():  # Only the first worker exports. Later workers reuse its files.
            unfinished = folder.with_suffix(".unfinished")
            unfinished.mkdir(parents=True, exist_ok=True)
            with torch.no_grad():
                self.export(module.eval(), example, unfinished)
            unfinished.rename(folder)
        run, device = self.load(folder, _arrays(example)), self.setup.device.torch_device

        def call(*inputs: torch.Tensor) -> Any:
            outputs = tuple(torch.from_numpy(array).to(device) for array in run(_arrays(inputs)))
            return outputs[0] if len(outputs) == 1 else outputs

        return call

    def placement(self, places: Iterable[str], threads: int) -> str:
        """A note on where the graph ran. `places` has the device or provider of each node."""
        counts = " and ".join(f"{count} on {place}" for place, count in Counter(places).most_common())
        note = f"{self.title} ran its nodes with {threads} {'thread' if threads == 1 else 'threads'}: {counts}."
        if self.setup.device.is_cpu:
            return note
        return FallBack(f"{note} Inputs and outputs pass through the host, inside the timer.")


def _arrays(tensors: Sequence[torch.Tensor]) -> list[Any]:
    return [tensor.detach().cpu().contiguous().numpy() for tensor in tensors]
