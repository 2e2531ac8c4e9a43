"""What an audit has found, and the script's own lines that it is charged to."""

from __future__ import annotations

import functools
import json
import sys
import sysconfig
from pathlib import Path
from types import FrameType
from typing import NamedTuple

_LIBRARIES = (*(sysconfig.get_path(name) for name in ("stdlib", "platstdlib")), str(Path(__file__).parent.parent) + "/")


class Site(NamedTuple):
    file: str
    line: int


class Finding(NamedTuple):
    file: str
    line: int
    kind: str
    message: str
    #: A note tells what was seen, and is no mistake.
    is_note: bool = False


class Findings:
    """Each goes to the file at once, so that a script that dies loses none. A line has one of each kind."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._seen: set[tuple[Site, str]] = set()

    def add(self, site: Site, kind: str, message: str, is_note: bool = False) -> None:
        if (site, kind) not in self._seen:
            self._seen.add((site, kind))
            with self._file.open("a", encoding="ascii") as file:
                file.write(json.dumps(Finding(*site, kind, message, is_note)) + "\n")


def read_findings(file: Path) -> list[Finding]:
    return sorted({Finding(*json.loads(line)) for line in file.read_text("ascii").splitlines()})


def calling_site(frame: FrameType | None, through: tuple[str, ...]) -> Site | None:
    """Where the user's code made this call, itself or through those packages. None for a library's own call."""
    while frame and not _is_users(frame.f_code.co_filename):
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in through:
            return None
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno) if frame else None


@functools.cache
def _is_users(file: str) -> bool:
    is_installed = file.startswith(("<", *_LIBRARIES)) or bool(
        {"site-packages", "dist-packages"} & set(Path(file).parts)
    )
    return not is_installed or file == getattr(sys.modules["__main__"], "__file__", None)
