"""Benchmarks for speech models whose numbers can be believed.

These are the names that suites and backends build on. Importing them does not import torch.
"""

from .contract.backend import Backend, Setup
from .contract.device import Device
from .contract.errors import Invalid, Unavailable, Unsupported, UsageError
from .contract.optimizer import Optimizer
from .contract.short_form import ShortForm
from .contract.stages import stage
from .contract.suite import Account, Case, Suite
from .contract.workload import Workload

__version__ = "0.1.0"

__all__ = [
    "Account",
    "Backend",
    "Case",
    "Device",
    "Invalid",
    "Optimizer",
    "Setup",
    "ShortForm",
    "Suite",
    "Unavailable",
    "Unsupported",
    "UsageError",
    "Workload",
    "stage",
]
