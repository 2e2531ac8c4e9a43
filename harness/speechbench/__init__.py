"""Benchmarks for speech models whose numbers can be believed.

These are the names that suites, backends and scripts build on. Importing them does not import torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from .contract.backend import Backend, Setup
from .contract.device import Device
from .contract.errors import Invalid, Unavailable, Unsupported, UsageError
from .contract.optimizer import Optimizer
from .contract.short_form import ShortForm
from .contract.stages import stage
from .contract.suite import Account, Case, Suite
from .contract.workload import Workload

if TYPE_CHECKING:
    from .tools.functions import Measurement, compare, measure

__version__ = "0.1.0"

__all__ = [
    "Account",
    "Backend",
    "Case",
    "Device",
    "Invalid",
    "Measurement",
    "Optimizer",
    "Setup",
    "ShortForm",
    "Suite",
    "Unavailable",
    "Unsupported",
    "UsageError",
    "Workload",
    "compare",
    "measure",
    "stage",
]


def __getattr__(name: str) -> Any:
    """These three bring torch and the reports with them, which a worker may lack."""
    if name in ("Measurement", "compare", "measure"):
        return getattr(importlib.import_module(".tools.functions", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
