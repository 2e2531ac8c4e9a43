"""A backend SPEC: `[LABEL=]NAME[@PYTHON]`."""

from __future__ import annotations

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from ..contract.errors import UsageError
from ..io.files import local_path


@dataclass(frozen=True)
class Spec:
    label: str
    name: str
    python: str | None = None

    @property
    def is_file(self) -> bool:
        return self.name.endswith(".py") or "/" in self.name


def parse_spec(text: str) -> Spec:
    label, equals, rest = text.partition("=")
    if not equals or "/" in label:  # A path may hold "=".
        label, equals, rest = "", "", text
    if ".py@" in rest:
        stem, _, python = rest.partition(".py@")
        name, at = stem + ".py", "@"
    elif rest.endswith(".py"):  # A path may hold "@".
        name, at, python = rest, "", ""
    else:
        name, at, python = rest.partition("@")
    if not name.strip() or (equals and not label.strip()) or (at and not python.strip()):
        raise UsageError(f"a backend is given as [LABEL=]NAME[@PYTHON], not {text!r}.")
    default_label = Path(name).stem if name.endswith(".py") else name
    return Spec(label.strip() or default_label, name, python or None)


def find_interpreter(python: str) -> str | None:
    """The absolute path of `python`, or None if it is the interpreter that is running."""
    found = shutil.which(local_path(python))
    if found is None:
        raise UsageError(f"there is no interpreter {python}, or it cannot be executed.")
    # Links stay unresolved: a virtual environment's python is a link to another.
    path, own = Path(os.path.normpath(Path(found).absolute())), Path(sys.executable)
    return None if path.parent.samefile(own.parent) and path.samefile(own) else str(path)
