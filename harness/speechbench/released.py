"""Keeps what was written for speechbench 0.1 working: its import paths, and its way of noting a fall-back."""

from __future__ import annotations

import importlib
import re
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

#: Each earlier module, and the modules that now hold its names.
MOVED: dict[str, tuple[str, ...]] = {
    "cli.progress": ("report.progress",),
    "contract.downloads": ("io.downloads",),
    "contract.installing": ("io.installing",),
    "contract.onednn": ("backends.onednn",),
    "contract.tables": ("io.tables",),
    "contract.text_files": ("io.text_files",),
    "files": ("io.files",),
    "results.machine": ("process.machine",),
    "runner": (),
    "runner.hosts": ("run.servers",),
    "tools": (),
    "tools.functions": ("functions.timing",),
    "tools.lab": ("experiment",),
    "tools.measurement": ("functions.measurement",),
    "worker.failure": ("failure",),
    "worker.memory": ("worker.machine.memory",),
    "worker.observation": ("worker.checks.placement",),
    "worker.profiler": ("worker.passes.profile",),
    "worker.rig": ("worker.scripting",),
    "worker.stage_pass": ("worker.passes.stages",),
}
#: Each earlier name, and what it is called now.
RENAMED = {"Hosts": "ForkServers", "Lab": "Experiment", "Rig": "LoadedBackend", "rig_for": "load_backend"}

_FALL_BACK = re.compile(
    r"f[ae]ll back|partly on the CPU|left other graphs|in software|pass through the host|could not be"
)


def reads_as_fall_back(note: str) -> bool:
    """That release had no `FallBack`, so its backends and stored rows tell of one only by their words."""
    return bool(_FALL_BACK.search(note))


class _MovedModules:
    """Python asks this finder last, so it sees only the modules that have no file."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        if package != __package__ or module not in MOVED:
            return None
        return ModuleSpec(name, self, is_package=not MOVED[module])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        names = vars(module)
        for place in MOVED[module.__name__.partition(".")[2]]:
            found = vars(importlib.import_module(f"{__package__}.{place}"))
            names.update({name: value for name, value in found.items() if not name.startswith("_")})
        names.update({earlier: names[present] for earlier, present in RENAMED.items() if present in names})


def keep_moved_modules_importable() -> None:
    sys.meta_path.append(_MovedModules())
