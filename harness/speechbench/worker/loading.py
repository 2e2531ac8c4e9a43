"""Importing a workload, and a backend in either form."""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Container
from pathlib import Path
from types import ModuleType
from typing import Any

from ..backends import telemetry
from ..contract.backend import PRECISIONS, Backend, Setup
from ..contract.errors import Unavailable
from ..contract.optimizer import Optimizer
from ..contract.released_hooks import adapted
from ..contract.short_form import ShortForm
from ..contract.suite import Case
from ..contract.workload import Workload
from ..failure import import_failure


def load_attribute(reference: str) -> Any:
    """Import what `MODULE:NAME` refers to."""
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(module), name)


def load_workload(reference: str, case: Case) -> Workload:
    workload: Workload = load_attribute(reference)(case)
    return adapted(workload)


def import_backend(source: str) -> ModuleType:
    telemetry.switch_off()  # For every backend, since a user's file may import these runtimes too.
    try:
        return _import_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
    except Unavailable:
        raise
    except (Exception, SystemExit) as error:
        raise import_failure(error) from error


def build_backend(module: ModuleType, workload: Workload, setup: Setup) -> tuple[Backend, Optimizer | None]:
    if setup.options and isinstance(getattr(module, "OPTIONS", None), dict):
        module.OPTIONS.update(setup.options)
    optimizer = module.OPTIMIZER(setup) if _defines(module, "OPTIMIZER") else None
    if optimizer is not None:
        backend = workload.build_backend(setup, ShortForm(module), optimizer)
        backend.mark = backend.mark or optimizer.mark
    elif _defines(module, "BACKEND"):
        backend = module.BACKEND(setup)
    else:
        backend = workload.build_backend(setup, ShortForm(module), None)
    backend.precision = backend.precision or getattr(module, "PRECISION", None)
    if backend.precision not in (None, *PRECISIONS):
        raise Unavailable(f"Its PRECISION is {backend.precision!r}, which is none of {', '.join(PRECISIONS)}")
    return backend, optimizer


def library_versions(already_imported: Container[str]) -> dict[str, str]:
    """The versions of the installed packages that a backend brought in."""
    found = {}
    for name in sorted(name for name in list(sys.modules) if "." not in name and name not in already_imported):
        if "-packages" in (getattr(sys.modules[name], "__file__", None) or "") and not name.startswith("_"):
            try:
                found[name] = importlib.metadata.version(name)
            except importlib.metadata.PackageNotFoundError:
                continue
    return found


def _defines(module: ModuleType, name: str) -> bool:
    # A short-form file may use this name for a constant of its own.
    return callable(getattr(module, name, None))


def _import_file(path: Path) -> ModuleType:
    # The folder comes last and the module gets a name of its own, so that a file called jax.py can import jax.
    sys.path.append(str(path.parent))
    spec = importlib.util.spec_from_file_location("speechbench_backend_file", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # The loader is not used: its cached bytecode misses an edit that keeps the file's size within one second.
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), module.__dict__)
    return module
