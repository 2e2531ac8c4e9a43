"""The findings of an audit, and the lines of the user's code that they belong to."""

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
    #: A note reports something that is not a mistake, and does not fail the audit.
    is_note: bool = False


class Findings:
    """Writes each finding to the file at once, in case the script crashes. A line gets at most one of each kind."""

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
    """The user's line that made this call, directly or through the named packages. None if a library made it."""
    while frame and not _is_users(frame.f_code.co_filename):
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in through:
            return None
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno) if frame else None


@functools.cache
def _is_users(file: str) -> bool:
    if file == getattr(sys.modules["__main__"], "__file__", None):
        return True
    return not file.startswith(("<", *_LIBRARIES)) and {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
