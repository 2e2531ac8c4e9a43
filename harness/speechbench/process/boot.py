"""Starts a fork server in any interpreter: `python boot.py SETTINGS`.

SETTINGS is JSON. That interpreter can import the packages named there, and no other of the parent's packages.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import sys
from importlib.machinery import ModuleSpec


class _Lender:
    def __init__(self, origins: dict[str, str]) -> None:
        self._origins = origins

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return importlib.util.spec_from_file_location(name, self._origins[name]) if name in self._origins else None


def main() -> None:
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit(f"Python {sys.version.split()[0]} is too old: a worker needs 3.9 or later")
    settings = json.loads(sys.argv[1])
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]  # This folder, whose modules would shadow others.
    # speechbench must be the parent's version, but the interpreter's own copy of a plug-in comes first.
    sys.meta_path.insert(0, _Lender(settings["own_packages"]))
    sys.meta_path.append(_Lender(settings["plug_ins"]))
    importlib.import_module("speechbench.process.server_main").main(settings)


if __name__ == "__main__":
    main()
