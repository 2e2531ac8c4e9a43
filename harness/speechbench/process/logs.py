"""Keeps a log small, however much a backend prints."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

LARGEST_LOG_BYTES = 16 * 2**20
_KEPT_AT_EACH_END_BYTES = 2**20
_GAP = b"\n[speechbench: this log grew too large, so its middle is left out]\n"


def trim_log(path: Path) -> None:
    """The start and the end are kept, because they show how a backend loaded and why it failed.

    The file is cut in place. Workers append to it, so they go on writing at its new end.
    """
    with contextlib.suppress(OSError):  # A log is not worth the run.
        if path.stat().st_size <= LARGEST_LOG_BYTES:
            return
        with path.open("a+b") as log:
            log.seek(-_KEPT_AT_EACH_END_BYTES, os.SEEK_END)
            end = log.read(_KEPT_AT_EACH_END_BYTES)
            log.truncate(_KEPT_AT_EACH_END_BYTES)
            log.write(_GAP + end)
