"""Results that ship with speechbench, by the name of their class of machine."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

from .model import Results
from .storage import load_results


def measured_machines() -> dict[str, Path]:
    folders = Path(str(files("speechbench_data.measured"))).iterdir()
    return {folder.name: folder for folder in sorted(folders) if any(folder.glob("*.json"))}


def load_measured(folder: Path) -> list[Results]:
    return [part for file in sorted(folder.glob("*.json")) for part in load_results(file).by_suite()]
